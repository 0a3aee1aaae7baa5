#pragma once

// An emulated GPU, for tests on one host thread. Its threads are fibers, and work is done when it
// is queued. Generated kernels include this, so it includes nothing.

#pragma GCC visibility push(default)

namespace rw::emulation {

struct Triple {
  unsigned x = 0, y = 0, z = 0;
};
/// Of the thread that is running.
extern Triple thread_index, block_index, block_size;

/// What a test can set and see.
struct Controls {
  /// Blocks, warps and lanes take their turns from the last to the first.
  bool is_reversed = false;
  /// Each thread walks through the barrier that it meets with this number, counted from 1.
  int removed_barrier = 0;
  int driver_version = 13000, device_count = 1, capability = 80;
  /// Memory, streams and work are a fault on any but the first.
  int current_device = 0;
  /// cuSPARSELt does not load; refuses the device; or plans no product of more rows than this.
  bool lacks_sparse_library = false, sparse_refuses_device = false;
  long most_sparse_rows = 1 << 30;
  /// Whether the PTX that was loaded last contracts a product and a sum.
  bool loaded_fma = false;
  /// cuBLASLt finds no algorithm for a product with an epilogue.
  bool lacks_epilogues = false;

  long allocations = 0, uploaded_bytes = 0, queued_kernels = 0, graph_launches = 0;
  long waits = 0, fragment_products = 0;
  /// Those of cuBLASLt that break its conditions for the full speed of tensor cores.
  long misaligned_products = 0;
  /// Kernels' reads and writes of device memory, by their size in bytes.
  long accesses[33] = {};
};
Controls& controls();

// For kernels. Each ends the kernel with a fault if it is misused.

void check_access(const void* place, unsigned long bytes, unsigned long alignment);
/// Whether all threads gave true.
bool barrier(bool vote);
float shuffle_xor(unsigned lanes, float value, int distance);
void multiply_fragments(bool is_bf16, float* c, const unsigned* a, unsigned b0, unsigned b1);
void load_fragments(bool is_transposed, unsigned* to, const unsigned short* row);
/// The target holds NaNs until the thread finishes its copies.
void start_copy(void* to, const void* from, bool is_read);
void finish_copies();

float widen(bool is_bf16, unsigned short bits);
unsigned short narrow(bool is_bf16, float value);

}  // namespace rw::emulation

#pragma GCC visibility pop
