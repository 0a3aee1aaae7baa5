# Run by CPack. Its own scan would take in the plug-in, and so make everyone install CUDA.

if(CPACK_GENERATOR STREQUAL "DEB")
  set(scan ${CPACK_RWENGINE_BUILD}/shlibdeps)
  file(WRITE ${scan}/debian/control "")
  execute_process(COMMAND dpkg-shlibdeps -O --warnings=0 ../rwengine ../librwengine.so
                  WORKING_DIRECTORY ${scan} COMMAND_ERROR_IS_FATAL ANY
                  OUTPUT_VARIABLE linked OUTPUT_STRIP_TRAILING_WHITESPACE)
  string(REPLACE "shlibs:Depends=" "" linked "${linked}")
  # OpenBLAS is loaded when first needed, so no scan sees it.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "${linked}, libopenblas0")
endif()
