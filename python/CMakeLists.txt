# The extension module, and the layout of the wheel.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
find_program(PATCHELF patchelf REQUIRED NO_CACHE)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE rwengine_jobs)
target_compile_definitions(_core PRIVATE RWENGINE_VERSION="${PROJECT_VERSION}")
target_link_options(_core PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/packaging/exports.map)

# The program and the module both look for the CUDA plug-in beside themselves.
set_target_properties(_core rwengine PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS _core rwengine DESTINATION rwengine)
if(TARGET rwengine_cuda)
  install(TARGETS rwengine_cuda DESTINATION rwengine)
endif()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/rules DESTINATION rwengine)
install(PROGRAMS packaging/rwengine DESTINATION ${SKBUILD_SCRIPTS_DIR})
install(CODE "execute_process(
  COMMAND [[${Python_EXECUTABLE}]] [[${CMAKE_CURRENT_SOURCE_DIR}/packaging/bundle.py]]
          [[${PATCHELF}]] [[${CMAKE_NM}]]
          \"\${CMAKE_INSTALL_PREFIX}/rwengine/$<TARGET_FILE_NAME:_core>\"
          \"\${CMAKE_INSTALL_PREFIX}/rwengine/rwengine\"
  COMMAND_ERROR_IS_FATAL ANY)")
