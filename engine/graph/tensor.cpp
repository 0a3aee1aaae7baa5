#include "engine/graph/tensor.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <limits>
#include <mutex>
#include <new>
#include <utility>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw {
namespace {

constexpr size_t kTensorAlignment = 64;

/// Calls `visit` with a value of the C++ type that stores `dtype`.
template <class Visit>
auto with_element_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::F32: return visit(float{});
    case DType::F64: return visit(double{});
    case DType::F16: return visit(Half{});
    case DType::BF16: return visit(BFloat16{});
    case DType::I8: return visit(int8_t{});
    case DType::I16: return visit(int16_t{});
    case DType::I32: return visit(int32_t{});
    case DType::I64: return visit(int64_t{});
    case DType::Bool:
    case DType::U8: return visit(uint8_t{});
    case DType::U16: return visit(uint16_t{});
    case DType::U32: return visit(uint32_t{});
    case DType::U64: return visit(uint64_t{});
    default: fail("cannot compute with elements of type {}", dtype_name(dtype));
  }
}

template <class T>
T from_double(double number) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(number)) return 0;
    if (number >= static_cast<double>(Limits::max())) return Limits::max();
    return number <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<T>(number);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return BFloat16(static_cast<float>(number));
  } else {
    return static_cast<T>(number);
  }
}

template <class T>
double to_double(T element) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    return static_cast<float>(element);
  } else {
    return static_cast<double>(element);
  }
}

}  // namespace

int64_t element_count(std::span<const int64_t> sizes) {
  if (sizes.size() > kMaxRank) fail("rank {} is above the limit of {}", sizes.size(), kMaxRank);
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : sizes) {
    if (size < 0) fail("shape {} has a negative size", to_string(sizes));
    empty |= size == 0;
    if (size > 0 && (__builtin_mul_overflow(count, size, &count) || count > kMaxTensorBytes)) {
      fail("shape {} is above the limit of {} GiB a tensor", to_string(sizes),
           kMaxTensorBytes >> 30);
    }
  }
  return empty ? 0 : count;
}

size_t byte_count(DType dtype, std::span<const int64_t> sizes) {
  const int64_t bytes = (element_count(sizes) * dtype_bits(dtype) + 7) / 8;
  if (bytes > kMaxTensorBytes) {
    fail("{}{} is above the limit of {} GiB a tensor", dtype_name(dtype), to_string(sizes),
         kMaxTensorBytes >> 30);
  }
  return bytes;
}

size_t checked_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) fail("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

std::string to_string(std::span<const int64_t> sizes) {
  return "[" + join(sizes, ", ", [](int64_t size) { return std::to_string(size); }) + "]";
}

struct Tensor::Storage {
  std::atomic<const std::byte*> bytes = nullptr;
  std::shared_ptr<const void> owner;
  std::function<Tensor()> recipe;
  std::span<const std::byte> misaligned;
  size_t work = 0;
  bool is_held = false;
  std::atomic<int> runs = 0;
  std::mutex computing;
};

Tensor::Tensor(DType dtype, Sizes sizes)
    : storage_(std::make_shared<Storage>()),
      sizes_(std::move(sizes)),
      count_(element_count(sizes_)),
      byte_size_(byte_count(dtype, sizes_)),
      dtype_(dtype) {}

Tensor Tensor::allocate(DType dtype, Sizes sizes) {
  Tensor tensor(dtype, std::move(sizes));
  // Aligned by hand, since glibc cannot reuse an aligned block for the next one of its size.
  size_t room = tensor.byte_size_ + kTensorAlignment;
  void* memory = ::operator new(room);
  tensor.storage_->owner.reset(memory, [](void* block) { ::operator delete(block); });
  std::align(kTensorAlignment, tensor.byte_size_, memory, room);
  tensor.storage_->bytes = static_cast<std::byte*>(memory);
  return tensor;
}

Tensor Tensor::zeros(DType dtype, Sizes sizes) {
  Tensor tensor = allocate(dtype, std::move(sizes));
  std::memset(tensor.mutable_bytes(), 0, tensor.byte_size_);
  return tensor;
}

Tensor Tensor::view(DType dtype, Sizes sizes, std::span<const std::byte> bytes,
                    std::shared_ptr<const void> owner) {
  Tensor tensor(dtype, std::move(sizes));
  if (dtype != DType::String && bytes.size() != tensor.byte_size_) {
    fail("{}{} takes {} bytes, found {}", dtype_name(dtype), to_string(std::span(tensor.sizes_)),
         tensor.byte_size_, bytes.size());
  }
  alignas(64) static constexpr std::byte kNoBytes{};
  tensor.byte_size_ = bytes.size();
  tensor.storage_->owner = std::move(owner);
  tensor.storage_->bytes = bytes.empty() ? &kNoBytes : bytes.data();
  return tensor;
}

Tensor Tensor::deferred(DType dtype, Sizes sizes, std::function<Tensor()> recipe,
                        std::span<const std::byte> misaligned) {
  Tensor tensor(dtype, std::move(sizes));
  tensor.storage_->recipe = std::move(recipe);
  tensor.storage_->misaligned = misaligned;
  return tensor;
}

Tensor Tensor::derived(DType dtype, Sizes sizes, std::function<Tensor()> recipe, size_t work) {
  Tensor tensor = deferred(dtype, std::move(sizes), std::move(recipe));
  tensor.storage_->work = work;
  return tensor;
}

Tensor Tensor::from_numbers(DType dtype, Sizes sizes, std::span<const double> numbers) {
  Tensor tensor = allocate(dtype, std::move(sizes));
  if (std::ssize(numbers) != tensor.count_) {
    fail("shape {} needs {} values, found {}", to_string(std::span(tensor.sizes_)), tensor.count_,
         numbers.size());
  }
  for (int64_t i = 0; i < tensor.count_; ++i) tensor.set_number(i, numbers[i]);
  return tensor;
}

Tensor Tensor::from_integers(DType dtype, Sizes sizes, std::span<const int64_t> integers) {
  Tensor tensor = allocate(dtype, std::move(sizes));
  if (std::ssize(integers) != tensor.count_) {
    fail("shape {} needs {} values, found {}", to_string(std::span(tensor.sizes_)), tensor.count_,
         integers.size());
  }
  for (int64_t i = 0; i < tensor.count_; ++i) tensor.set_integer(i, integers[i]);
  return tensor;
}

Tensor Tensor::scalar(DType dtype, double number) { return from_numbers(dtype, {}, {&number, 1}); }

Tensor Tensor::list(const std::vector<int64_t>& integers) {
  return from_integers(DType::I64, {std::ssize(integers)}, integers);
}

const std::byte* Tensor::bytes() const {
  if (const std::byte* ready = storage_->bytes.load(std::memory_order_acquire)) return ready;
  const std::lock_guard lock(storage_->computing);
  if (!storage_->bytes) {
    const Tensor computed = run_recipe();
    storage_->owner = computed.storage_;
    storage_->bytes = computed.bytes();
  }
  return storage_->bytes;
}

bool Tensor::is_deferred() const { return storage_ && !storage_->bytes; }

std::span<const std::byte> Tensor::misaligned_bytes() const {
  return is_deferred() ? storage_->misaligned : std::span<const std::byte>();
}

size_t Tensor::pending_work() const {
  return storage_ && (is_deferred() || storage_->is_held) ? storage_->work : 0;
}

void Tensor::hold(const Tensor& computed) const {
  storage_->owner = computed.storage_;
  storage_->bytes = computed.bytes();
  storage_->is_held = true;
}

void Tensor::let_go() const {
  if (!std::exchange(storage_->is_held, false)) return;
  storage_->bytes = nullptr;
  storage_->owner = nullptr;
}

void Tensor::keep() const {
  if (std::exchange(storage_->is_held, false)) storage_->recipe = nullptr;
}

Tensor Tensor::resolved() const {
  // Many slices of one recipe would otherwise each compute all of it.
  constexpr int kMostRuns = 32;
  if (is_deferred() && ++storage_->runs > kMostRuns) bytes();
  return is_deferred() ? run_recipe() : *this;
}

Tensor Tensor::run_recipe() const {
  const Tensor computed = storage_->recipe().resolved();
  if (computed.dtype_ != dtype_) {
    fail("a derived {} constant came out as {}", dtype_name(dtype_), dtype_name(computed.dtype_));
  }
  return computed.reshaped(sizes_);
}

Tensor Tensor::reshaped(Sizes sizes) const {
  if (element_count(sizes) != count_) {
    fail("cannot reshape {} to {}", to_string(std::span(sizes_)), to_string(std::span(sizes)));
  }
  Tensor tensor = *this;
  tensor.sizes_ = std::move(sizes);
  return tensor;
}

double Tensor::number(int64_t index) const {
  return with_element_type(dtype_, [&]<class T>(T) { return to_double(data<T>()[index]); });
}

int64_t Tensor::integer(int64_t index) const {
  return with_element_type(dtype_, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<int64_t>(data<T>()[index]);
    } else {
      return from_double<int64_t>(to_double(data<T>()[index]));
    }
  });
}

void Tensor::set_number(int64_t index, double number) {
  if (dtype_ == DType::Bool) number = number != 0;
  with_element_type(dtype_, [&]<class T>(T) { mutable_data<T>()[index] = from_double<T>(number); });
}

void Tensor::set_integer(int64_t index, int64_t integer) {
  if (dtype_ == DType::Bool) integer = integer != 0;
  with_element_type(dtype_, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      mutable_data<T>()[index] = static_cast<T>(integer);
    } else {
      mutable_data<T>()[index] = from_double<T>(static_cast<double>(integer));
    }
  });
}

std::vector<double> Tensor::numbers() const {
  const Tensor ready = resolved();
  std::vector<double> all(count_);
  for (int64_t i = 0; i < count_; ++i) all[i] = ready.number(i);
  return all;
}

std::vector<int64_t> Tensor::integers() const {
  const Tensor ready = resolved();
  std::vector<int64_t> all(count_);
  for (int64_t i = 0; i < count_; ++i) all[i] = ready.integer(i);
  return all;
}

bool Tensor::operator==(const Tensor& other) const {
  if (dtype_ != other.dtype_ || sizes_ != other.sizes_ || byte_size_ != other.byte_size_)
    return false;
  if (storage_ == other.storage_) return true;
  return *this && other &&
         std::memcmp(resolved().bytes(), other.resolved().bytes(), byte_size_) == 0;
}

}  // namespace rw
