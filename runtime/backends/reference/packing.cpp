// Pack and Unpack: along one axis, groups of small codes become numbers in a stream of bits.

#include <bit>
#include <cstring>

#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/op_call.h"

namespace rw::reference {
namespace {

/// `size` codes are the digits of one number in base `radix`, which takes `bits`.
struct CodeGroups {
  explicit CodeGroups(const OpCall& call) {
    if (call.attributes().find("bits")) {
      const int64_t given = call.int_attribute("bits");
      if (given < 1 || given > 8) fail("'bits' must be from 1 to 8, not {}", given);
      radix = int64_t{1} << given;
    } else {
      radix = call.int_attribute("radix");
      size = call.int_attribute("group_size");
    }
    if (radix < 2 || radix > 256 || size < 1) {
      fail("'radix' must be from 2 to 256, and 'group_size' at least 1");
    }
    for (int64_t digit = 0; digit < size; ++digit) {
      if (__builtin_mul_overflow(limit, radix, &limit)) fail("a group does not fit in 63 bits");
    }
    bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(limit - 1)));
  }

  int64_t words_for(int64_t codes, DType word_type) const {
    if (word_type != DType::U8 && word_type != DType::U32) {
      fail("words must be u8 or u32, not {}", dtype_name(word_type));
    }
    const int64_t total = (element_count(Dims{codes}) + size - 1) / size * bits;
    return (total + dtype_bits(word_type) - 1) / dtype_bits(word_type);
  }

  int64_t radix, size = 1, limit = 1, bits;
};

/// The bits of one lane of words, lowest first.
class BitStream {
 public:
  BitStream(void* words, DType word_type, const Lanes& lanes, int64_t lane)
      : width_(dtype_bits(word_type) / 8),
        stride_(lanes.inner * width_),
        first_(static_cast<uint8_t*>(words) + lanes.start(lane) * width_) {}

  /// The words must have started as zeros.
  void put(uint64_t number, int64_t bits) {
    for_each_part(
        bits, [&](uint8_t& byte, int64_t shift, int64_t done) { byte |= number >> done << shift; });
  }

  uint64_t take(int64_t bits) {
    uint64_t number = 0;
    for_each_part(bits, [&](uint8_t byte, int64_t shift, int64_t done) {
      number |= uint64_t{byte} >> shift << done;
    });
    return number & ((uint64_t{1} << bits) - 1);
  }

 private:
  /// Visits the bytes that hold the next bits, with the first such bit and the count before it.
  template <class Visit>
  void for_each_part(int64_t bits, const Visit& visit) {
    for (int64_t done = 0; done < bits; done += 8 - (place_ + done) % 8) {
      const int64_t byte = (place_ + done) / 8;
      visit(first_[byte / width_ * stride_ + byte % width_], (place_ + done) % 8, done);
    }
    place_ += bits;
  }

  int64_t width_, stride_;
  uint8_t* first_;
  int64_t place_ = 0;
};

void pack(OpCall& call) {
  const TensorView& x = call.input(0);
  if (x.dtype != DType::U8) fail("codes must be u8, not {}", dtype_name(x.dtype));
  const int axis = call.axis_attribute(-1, x.rank());
  const CodeGroups groups(call);
  const DType word_type = call.dtype_attribute("output_type", DType::U8);
  Dims sizes(x.sizes);
  sizes[axis] = groups.words_for(x.sizes[axis], word_type);
  std::byte* out = call.output(0, word_type, sizes);
  std::memset(out, 0, byte_count(word_type, sizes));
  const Lanes codes(x.sizes, axis), words(sizes, axis);
  for (int64_t lane = 0; lane < codes.count() && codes.length > 0; ++lane) {
    BitStream stream(out, word_type, words, lane);
    const uint8_t* in = x.as<uint8_t>() + codes.start(lane);
    for (int64_t first = 0; first < codes.length; first += groups.size) {
      int64_t number = 0;
      for (int64_t i = std::min(first + groups.size, codes.length); i-- > first;) {
        const int64_t code = in[i * codes.inner];
        if (code >= groups.radix) fail("the code {} is not below {}", code, groups.radix);
        number = number * groups.radix + code;
      }
      stream.put(number, groups.bits);
    }
  }
}

void unpack(OpCall& call) {
  const TensorView& x = call.input(0);
  const int axis = call.axis_attribute(-1, x.rank());
  const CodeGroups groups(call);
  const auto count = call.scalar<int64_t>(1);
  Dims sizes(x.sizes);
  sizes[axis] = groups.words_for(count, x.dtype);
  call.require_sizes(0, sizes);
  sizes[axis] = count;
  std::byte* out = call.output(0, DType::U8, sizes);
  const Lanes codes(sizes, axis), words(x.sizes, axis);
  for (int64_t lane = 0; lane < codes.count() && count > 0; ++lane) {
    BitStream stream(x.data, x.dtype, words, lane);
    std::byte* to = out + codes.start(lane);
    for (int64_t first = 0; first < count; first += groups.size) {
      auto number = static_cast<int64_t>(stream.take(groups.bits));
      if (number >= groups.limit) fail("the group {} is not below {}", number, groups.limit);
      for (int64_t i = first; i < std::min(first + groups.size, count); ++i) {
        to[i * codes.inner] = static_cast<std::byte>(number % groups.radix);
        number /= groups.radix;
      }
    }
  }
}

}  // namespace

OpEntries packing_ops() { return {{"Pack", pack}, {"Unpack", unpack}}; }

}  // namespace rw::reference
