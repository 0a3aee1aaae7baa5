# The program finds the plug-in at ../lib/rwengine, so the layout is the same on every system.
include(CMakePackageConfigHelpers)

set_target_properties(rwengine rwengine_api PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS rwengine rwengine_api EXPORT rwengine
        RUNTIME DESTINATION bin LIBRARY DESTINATION lib INCLUDES DESTINATION include)
if(TARGET rwengine_cuda)
  install(TARGETS rwengine_cuda LIBRARY DESTINATION lib/rwengine)
endif()
install(DIRECTORY api/include/rwengine DESTINATION include)
install(DIRECTORY rules DESTINATION share/rwengine)
install(FILES grammar/rw.tmLanguage.json DESTINATION share/rwengine)
install(FILES README.md DESTINATION share/doc/rwengine)
install(FILES LICENSE DESTINATION share/doc/rwengine RENAME copyright)
install(DIRECTORY docs DESTINATION share/doc/rwengine)

install(EXPORT rwengine NAMESPACE rwengine:: FILE rwengineConfig.cmake
        DESTINATION lib/cmake/rwengine)
write_basic_package_version_file(rwengineConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/rwengineConfigVersion.cmake DESTINATION lib/cmake/rwengine)

# The script is printed while installing, so that a build need not run what it has built.
function(rwengine_install_completion shell folder name)
  set(script ${PROJECT_BINARY_DIR}/completion.${shell})
  install(CODE "execute_process(COMMAND [[$<TARGET_FILE:rwengine>]] completion ${shell}
                                OUTPUT_FILE [[${script}]] COMMAND_ERROR_IS_FATAL ANY)")
  install(FILES ${script} DESTINATION share/${folder} RENAME ${name})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  rwengine_install_completion(bash bash-completion/completions rwengine)
  rwengine_install_completion(zsh zsh/site-functions _rwengine)
  rwengine_install_completion(zsh zsh/vendor-completions _rwengine) # Debian's place under /usr
  rwengine_install_completion(fish fish/vendor_completions.d rwengine.fish)
endif()
