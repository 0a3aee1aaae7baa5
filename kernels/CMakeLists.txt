find_package(Threads REQUIRED)
find_package(hwy REQUIRED)

rwengine_library(rwengine_cpu_kernels cpu)
target_link_libraries(rwengine_cpu_kernels PUBLIC hwy::hwy Threads::Threads ${CMAKE_DL_LIBS})
