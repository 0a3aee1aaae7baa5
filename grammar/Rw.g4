// The .rw language. Patterns and expressions share one syntax, which the checker tells apart.
// Operators are parsed as a flat row, and engine/lang/syntax/expr_reader.cpp gives them their precedence.
grammar Rw;

file: item* EOF;

item
  : 'phase' name
  | 'target' name ('extends' dottedName)? ('opset' NUMBER)? ('without' names)?
  | 'lossy' (name | DTYPE)
  | 'import' STRING
  | 'rule' name placement? block
  | 'grad' name block
  | ('pattern' | 'fn' | 'foreign'? 'op' | 'fuse') dottedName parameters predecessor* body
  | 'attr' dottedName 'on' dottedName ('|' dottedName)* parameters predecessor* body
  | test
  ;

placement: 'priority' MINUS? NUMBER | ('in' | 'before' | 'after') name;
predecessor: 'replaces' STRING ('adding' names)?;

parameters: '(' (parameter (',' parameter)* ','?)? ')';
parameter: name (QUESTION | ELLIPSIS | '=' expression)?;
body: '=' expression | block;
block: '{' (clause | test | fragility)* '}';
fragility: 'fragile' STRING;
test: 'test' STRING '{' clause* '}';

clause
  : 'match' (receivers '=')? ('each' expression 'sharing' names | expression)
  | ('let' | 'grad') receivers '=' expression
  | ('input' | 'const') name (':' typing)? ('=' expression)?
  | ('where' | 'expect') expression
  | 'output' expressions
  | 'rewrite' expressions ('=>' expressions)? ('within' expression)?
  ;

receivers: names ELLIPSIS?;
names: name (',' name)*;
expressions: expression (',' expression)*;

expression
  : 'if' expression 'then' expression 'else' expression
  | term (infix term)*
  ;

infix
  : 'or' | 'and' | '==' | '!=' | '<' | '<=' | '>' | '>=' | 'not'? 'in'
  | '|' | '+' | MINUS | '*' | '/' | '%'
  ;

term: prefix* primary suffix* (':' typing QUESTION?)?;
prefix: 'not' | MINUS | 'const' | 'shared' | name '@';
primary: NUMBER | STRING | DTYPE | name | list | '(' expression ')';

suffix
  : '(' (argument (',' argument)* ','?)? ')'
  | '[' (element (',' element)*)? (RANGE expression?)? ']'
  | '.' name
  | QUESTION
  | ELLIPSIS
  ;

argument: ELLIPSIS | (dottedName '=')? expression;
list: '[' (element (loop+ | (',' element)* ','?))? ']';
element: ELLIPSIS | expression;
loop: 'for' names 'in' expression ('if' expression)?;
typing: (DTYPE | name) list? | list;

dottedName: name ('.' name)*;

// Words that start an item or a clause are keywords only there.
name
  : NAME | 'phase' | 'target' | 'import' | 'rule' | 'priority' | 'pattern' | 'fn' | 'op' | 'fuse'
  | 'attr' | 'on' | 'test' | 'match' | 'sharing' | 'let' | 'input' | 'where' | 'expect' | 'output'
  | 'rewrite' | 'each' | 'shared' | 'extends' | 'opset' | 'without' | 'before' | 'after'
  | 'replaces' | 'adding' | 'lossy' | 'within' | 'foreign' | 'fragile' | 'grad'
  ;

ELLIPSIS: '...';
RANGE: '..';
QUESTION: '?';
MINUS: '-';
DTYPE: 'f16' | 'bf16' | 'f32' | 'f64' | 'bool' | [iu] ('8' | '16' | '32' | '64');
NAME: [a-zA-Z_] [a-zA-Z_0-9]*;
NUMBER: [0-9]+ ('.' [0-9]+)? ([eE] [+-]? [0-9]+)?;
STRING: '"' (~["\\\r\n] | '\\' ~[\r\n])* '"';
COMMENT: '//' ~[\r\n]* -> channel(HIDDEN);
SPACE: [ \t\r\n\f]+ -> skip;
STRAY: .;
