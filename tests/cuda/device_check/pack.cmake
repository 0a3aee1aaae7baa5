# Writes cuda-check.tar.gz: the programs, their data, and each library that they need other than the
# C and C++ runtimes and the toolkit's.

file(REMOVE_RECURSE cuda-check)
file(COPY ${PLUGIN} ${TESTS} ${BENCHMARK} ${PROGRAM} ${ROOT}/rules ${CMAKE_CURRENT_LIST_DIR}/run
     ${CMAKE_CURRENT_LIST_DIR}/compare.py ${ROOT}/bench/inference/gpu.py
     ${ROOT}/bench/inference/models.py DESTINATION cuda-check)
file(COPY ${ROOT}/examples/bert DESTINATION cuda-check/examples)
file(COPY ${ROOT}/tests/models/exports DESTINATION cuda-check/tests/models)
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${TESTS} ${BENCHMARK} ${PROGRAM}
     RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
file(COPY ${libraries} DESTINATION cuda-check/lib FOLLOW_SYMLINK_CHAIN)
file(ARCHIVE_CREATE OUTPUT cuda-check.tar.gz PATHS cuda-check FORMAT gnutar COMPRESSION GZip)
message(STATUS "Wrote ${CMAKE_CURRENT_BINARY_DIR}/cuda-check.tar.gz; unpack it and run cuda-check/run")
