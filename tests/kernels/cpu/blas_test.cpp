#include "kernels/cpu/blas.h"

#include <dlfcn.h>

#include "tests/kernels/cpu/support.h"

namespace rw::cpu {

TEST_CASE("OpenBLAS is loaded for one thread, and leaves the caller's CPUs as they were") {
  const int cpus = available_cpus();
  load_blas();
  CHECK(available_cpus() == cpus);
  void* library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_NOLOAD);
  REQUIRE(library);
  CHECK(reinterpret_cast<int (*)()>(dlsym(library, "openblas_get_num_threads"))() == 1);
}

TEST_CASE("an f64 product") {
  const double a[] = {1, 2, 3, 4, 5, 6};
  const double b[] = {1, 10, 100};
  Doubles c(2, NAN);
  blas_multiply_f64(a, b, c.data(), 2, 3, 1);
  CHECK(c == Doubles{321, 654});
}

}  // namespace rw::cpu
