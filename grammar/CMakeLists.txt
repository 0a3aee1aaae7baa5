include(${PROJECT_SOURCE_DIR}/cmake/Antlr.cmake)

set(generated RwLexer.cpp RwLexer.h RwParser.cpp RwParser.h)
list(TRANSFORM generated PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${ANTLR_COMMAND} -Dlanguage=Cpp -no-listener -package rwgrammar
          -o ${CMAKE_CURRENT_BINARY_DIR} Rw.g4
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS Rw.g4
  COMMENT "Generating the .rw parser")

add_library(rwengine_grammar STATIC ${generated})
target_include_directories(rwengine_grammar SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(rwengine_grammar PUBLIC antlr4::runtime)
# Generators before 4.10 write u8"" literals where the runtime takes std::string.
target_compile_options(rwengine_grammar PRIVATE -fno-char8_t -O1 -w)
