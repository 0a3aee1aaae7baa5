#pragma once

// Decodes the program that `paddle.jit.save` writes as JSON. It knows no op's meaning.

#include <string>
#include <vector>

#include "engine/graph/attribute.h"
#include "engine/graph/type.h"
#include "engine/io/json/document.h"

namespace rw::io::paddle {

constexpr int64_t kNewestVersion = 4;
/// The id of an operand that is left out.
constexpr int64_t kAbsent = 0;

/// A result of an op, or an argument of a block.
struct Variable {
  int64_t id = kAbsent;
  bool is_list = false;
  /// One for a tensor, and one for each item of a list. A dynamic dim is an unknown.
  std::vector<Type> types;
};

struct Block;

struct Operation {
  /// With the dialect's number: "1.matmul". A parameter is "p", or "scratch" if it is only working
  /// memory, of which nothing is saved.
  std::string name;
  /// The path of the layer that made it, such as "/Encoder/Linear_2/".
  std::string layer;
  std::vector<int64_t> operands;
  std::vector<Variable> results;
  /// Without Paddle's bookkeeping. A parameter has its `name` here.
  Attributes attributes;
  std::vector<Block> blocks;
};

struct Block {
  std::vector<Variable> arguments;
  std::vector<Operation> operations;
};

Block decode_program(Json root);

/// "pool2d" for "1.pool2d". An op of a dialect that Paddle does not number keeps its full name.
std::string_view short_name(const Operation& operation);

}  // namespace rw::io::paddle
