#include <atomic>
#include <cstdlib>
#include <new>

#include "tests/runtime/decoder.h"

namespace {

std::atomic<int64_t> allocation_count = 0;

void* counted_allocation(size_t bytes, size_t alignment) {
  ++allocation_count;
  void* memory = nullptr;
  if (posix_memalign(&memory, alignment, bytes) != 0) throw std::bad_alloc();
  return memory;
}

}  // namespace

void* operator new(size_t bytes) { return counted_allocation(bytes, 16); }
void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  return counted_allocation(bytes, 16);
}
void* operator new(size_t bytes, std::align_val_t alignment) {
  return counted_allocation(bytes, static_cast<size_t>(alignment));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }

namespace rw {

TEST_CASE("a run at unchanged sizes allocates nothing") {
  for (const auto draft : {draft_transformer, draft_cnn}) {
    for (const Device device : {Device::Cpu, Device::Reference}) {
      Draft g;
      draft(g);
      const NamedTensors inputs = verify::sample_inputs(g.model, {.batch = 2});
      Session session = g.session({.device = device, .threads = 2});
      NamedTensors outputs;
      const int64_t at_start = allocation_count;
      session.run(inputs, outputs);
      session.run(inputs, outputs);
      const int64_t when_warm = allocation_count;
      const size_t arena = session.arena_bytes();
      for (int run = 0; run < 3; ++run) session.run(inputs, outputs);
      const int64_t steady = allocation_count - when_warm;
      CHECK(when_warm > at_start);
      CHECK(steady == 0);
      CHECK(session.arena_bytes() == arena);
    }
  }
}

TEST_CASE("a step of decoding with a carried cache allocates nothing, though its length is new") {
  for (const bool is_grouped_op : {false, true}) {
    Decoding decoding(is_grouped_op, {.threads = 2});
    decoding.step(5);
    NamedTensors inputs = decoding.inputs(1), outputs;
    for (int64_t total = 6; total < 30; ++total) {
      if (is_grouped_op) {
        inputs[2].tensor = Tensor::zeros(DType::I32, {2, total});
        inputs[3].tensor = Tensor::from_integers(DType::I32, {2}, std::array{total - 1, total - 1});
      }
      const int64_t before = allocation_count;
      decoding.session.run(inputs, outputs);
      const int64_t made = allocation_count - before;
      if (total > 8) CHECK(made == 0);
    }
  }
}

}  // namespace rw
