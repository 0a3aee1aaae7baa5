find_package(nlohmann_json 3.9 REQUIRED)
# Only protobuf's own CMake files know that it needs Abseil, and older packages have none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
# Debian's CMake files for ONNX and libzip name programs that their -dev packages do not install.
find_path(ONNX_INCLUDE_DIR onnx/onnx_pb.h REQUIRED)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

add_library(rwengine_onnx_schema INTERFACE)
target_compile_definitions(rwengine_onnx_schema INTERFACE ONNX_NAMESPACE=onnx ONNX_ML=1)
target_include_directories(rwengine_onnx_schema SYSTEM INTERFACE ${ONNX_INCLUDE_DIR})
target_link_libraries(rwengine_onnx_schema INTERFACE ${ONNX_PROTO_LIBRARY} protobuf::libprotobuf)

rwengine_library(rwengine_io .)
target_include_directories(rwengine_io SYSTEM PRIVATE ${ZIP_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_link_libraries(rwengine_io
  PUBLIC rwengine_lang rwengine_passes absl::flat_hash_map absl::flat_hash_set absl::strings
  PRIVATE rwengine_onnx_schema nlohmann_json::nlohmann_json ${ZIP_LIBRARY} ${XXHASH_LIBRARY})
