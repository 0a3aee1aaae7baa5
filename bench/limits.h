#pragma once

// Measures the machine's arithmetic and memory limits.

namespace rw::bench {

/// The best of several short trials, on all the threads at once.
double peak_flops_per_second(int threads);
double peak_read_bytes_per_second(int threads);

}  // namespace rw::bench
