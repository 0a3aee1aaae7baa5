file(GLOB sources CONFIGURE_DEPENDS *.cpp)
rwengine_library(rwengine_syntax syntax)
target_sources(rwengine_syntax PRIVATE ${sources})
target_link_libraries(rwengine_syntax PUBLIC rwengine_ops PRIVATE rwengine_grammar)

# The shipped rules and ops are built in, so the program and the library need no file beside them.
file(GLOB_RECURSE rule_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/rules/*.rw)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/built_in_texts.cpp)
set(embedder ${PROJECT_SOURCE_DIR}/cmake/EmbedRules.cmake)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DRULES=${PROJECT_SOURCE_DIR}/rules -DOUTPUT=${embedded} -P ${embedder}
  DEPENDS ${rule_files} ${embedder}
  COMMENT "Embedding the shipped rules"
  VERBATIM)

# They are parsed here too, so that no command spends its time on that.
set(snapshots ${CMAKE_CURRENT_BINARY_DIR}/built_in_snapshots.cpp)
if(CMAKE_CROSSCOMPILING OR RWENGINE_FUZZ OR RWENGINE_SANITIZE STREQUAL "thread")
  # These builds cannot simply run a program of their own.
  file(CONFIGURE OUTPUT ${snapshots} CONTENT "#include \"engine/lang/load/built_in_files.h\"
std::string_view rw::lang::built_in_snapshot(std::string_view) { return {}; }
")
else()
  add_executable(rwengine_snapshots embed/main.cpp)
  target_link_libraries(rwengine_snapshots PRIVATE rwengine_syntax)
  file(GLOB_RECURSE names RELATIVE ${PROJECT_SOURCE_DIR}/rules ${PROJECT_SOURCE_DIR}/rules/*.rw)
  add_custom_command(
    OUTPUT ${snapshots}
    COMMAND rwengine_snapshots ${snapshots} ${PROJECT_SOURCE_DIR}/rules ${names}
    DEPENDS ${rule_files} rwengine_snapshots
    COMMENT "Parsing the shipped rules"
    VERBATIM)
endif()
set_source_files_properties(${embedded} ${snapshots} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

rwengine_library(rwengine_lang check eval load)
target_sources(rwengine_lang PRIVATE ${embedded} ${snapshots})
target_link_libraries(rwengine_lang PUBLIC rwengine_syntax)
