// DequantizePacked: GGUF's quantised blocks, in which a few scales stand beside many small codes.

#include <cmath>
#include <cstring>

#include "engine/base/text.h"
#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/op_call.h"

namespace rw::reference {
namespace {

/// The fields of one block, by their offsets in bytes.
struct GgufBlock {
  const uint8_t* bytes;

  template <class T>
  float number(int offset) const {
    T value;
    std::memcpy(&value, bytes + offset, sizeof value);
    return static_cast<float>(value);
  }
  float half(int offset) const { return number<Half>(offset); }

  /// Code `i` of a field that comes in runs of `run` bytes. A run holds its first `run` codes in
  /// the lowest `bits` of its bytes, the next ones above those, and so on.
  int code(int offset, int bits, int run, int i) const {
    const int per_run = run * 8 / bits;
    return bytes[offset + i / per_run * run + i % run] >> (i % per_run / run * bits) &
           ((1 << bits) - 1);
  }
  int nibble(int offset, int i) const { return code(offset, 4, 16, i); }
  /// Four bytes of high bits, and then the nibbles.
  int five_bits(int offset, int i) const {
    return code(offset, 1, 1, i) << 4 | nibble(offset + 4, i);
  }

  /// Q4_K and Q5_K have a six-bit scale and minimum for each 32 codes.
  float shifted(int level, int i) const {
    const int part = i / 32;
    const auto six_bits = [&](int which) {
      const uint8_t* first = bytes + 4 + 4 * which;
      return part < 4 ? first[part] & 63
                      : (bytes[8 + part] >> 4 * which & 15) | first[part - 4] >> 6 << 4;
    };
    return half(0) * six_bits(0) * level - half(2) * six_bits(1);
  }
};

constexpr float kNonlinearLevels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                        1,    13,   25,  38,  53,  69,  89,  113};
/// f4e2m1, doubled.
constexpr float kDoubledFloat4[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

float q2_k_element(GgufBlock b, int i) {
  const int scales = b.bytes[i / 16];
  return b.half(80) * (scales & 15) * b.code(16, 2, 32, i) - b.half(82) * (scales >> 4);
}

float q3_k_element(GgufBlock b, int i) {
  const int scale = (b.code(104, 2, 4, i / 16) << 4 | b.code(96, 4, 8, i / 16)) - 32;
  return b.half(108) * scale * ((b.code(0, 1, 32, i) << 2 | b.code(32, 2, 32, i)) - 4);
}

float q6_k_element(GgufBlock b, int i) {
  const int level = (b.code(128, 2, 32, i) << 4 | b.code(0, 4, 64, i)) - 32;
  return b.half(208) * b.number<int8_t>(192 + i / 16) * level;
}

float iq4_xs_element(GgufBlock b, int i) {
  const int scale = (b.code(2, 2, 1, i / 32) << 4 | b.code(4, 4, 1, i / 32)) - 32;
  return b.half(0) * scale * kNonlinearLevels[b.nibble(8, i)];
}

/// A byte is a fraction of 256, whose digits in base 3 are codes. The runs are of 32, 16 and 4.
float tq1_0_element(GgufBlock b, int i) {
  const int offset = i < 160 ? 0 : i < 240 ? 32 : 48, run = i < 160 ? 32 : i < 240 ? 16 : 4;
  const int place = i - 5 * offset;
  uint8_t fraction = b.bytes[offset + place % run];
  for (int digit = 0; digit < place / run; ++digit) fraction *= 3;
  return b.half(52) * ((fraction * 3 >> 8) - 1);
}

/// Each 16 codes have an f8e4m3fn scale without its sign, and with 0 for NaN.
float nvfp4_element(GgufBlock b, int i) {
  const int scale = b.bytes[i / 16], exponent = scale >> 3 & 15;
  const int steps = scale == 127 ? 0 : (scale & 7) + (exponent > 0 ? 8 : 0);
  return std::ldexp(static_cast<float>(steps), std::max(exponent, 1) - 11) *
         kDoubledFloat4[b.code(4, 4, 8, i)];
}

struct BlockFormat {
  std::string_view name;
  int elements, bytes;
  float (*element)(GgufBlock, int);
};

// The IQ1, IQ2 and IQ3 formats, which index codebooks of thousands of entries, are not here.
constexpr BlockFormat kBlockFormats[] = {
    {"gguf:q1_0", 128, 18,
     [](GgufBlock b, int i) { return b.half(0) * (2 * b.code(2, 1, 1, i) - 1); }},
    {"gguf:q2_0", 64, 18, [](GgufBlock b, int i) { return b.half(0) * (b.code(2, 2, 1, i) - 1); }},
    {"gguf:q4_0", 32, 18, [](GgufBlock b, int i) { return b.half(0) * (b.nibble(2, i) - 8); }},
    {"gguf:q4_1", 32, 20,
     [](GgufBlock b, int i) { return b.half(0) * b.nibble(4, i) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](GgufBlock b, int i) { return b.half(0) * (b.five_bits(2, i) - 16); }},
    {"gguf:q5_1", 32, 24,
     [](GgufBlock b, int i) { return b.half(0) * b.five_bits(4, i) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](GgufBlock b, int i) { return b.half(0) * b.number<int8_t>(2 + i); }},
    {"gguf:q8_1", 32, 36, [](GgufBlock b, int i) { return b.half(0) * b.number<int8_t>(4 + i); }},
    {"gguf:q2_k", 256, 84, q2_k_element},
    {"gguf:q3_k", 256, 110, q3_k_element},
    {"gguf:q4_k", 256, 144, [](GgufBlock b, int i) { return b.shifted(b.code(16, 4, 32, i), i); }},
    {"gguf:q5_k", 256, 176,
     [](GgufBlock b, int i) {
       return b.shifted(b.code(16, 1, 32, i) << 4 | b.code(48, 4, 32, i), i);
     }},
    {"gguf:q6_k", 256, 210, q6_k_element},
    {"gguf:q8_k", 256, 292,
     [](GgufBlock b, int i) { return b.number<float>(0) * b.number<int8_t>(4 + i); }},
    {"gguf:iq4_nl", 32, 18,
     [](GgufBlock b, int i) { return b.half(0) * kNonlinearLevels[b.nibble(2, i)]; }},
    {"gguf:iq4_xs", 256, 136, iq4_xs_element},
    {"gguf:tq1_0", 256, 54, tq1_0_element},
    {"gguf:tq2_0", 256, 66,
     [](GgufBlock b, int i) { return b.half(64) * (b.code(0, 2, 32, i) - 1); }},
    {"gguf:mxfp4", 32, 17,
     [](GgufBlock b, int i) {
       return std::ldexp(kDoubledFloat4[b.nibble(1, i)], b.bytes[0] - 128);
     }},
    {"gguf:nvfp4", 64, 36, nvfp4_element},
};

void dequantize_packed(OpCall& call) {
  const auto* name = call.attributes().get_if<std::string>("format");
  if (!name) fail("the attribute 'format' is missing");
  const BlockFormat* format = std::ranges::find(kBlockFormats, *name, &BlockFormat::name);
  if (format == std::end(kBlockFormats)) fail("the format '{}' is not supported", printable(*name));
  const IntSpan sizes = call.ints_attribute("shape");
  if (sizes.empty() || sizes.back() % format->elements != 0) {
    fail("the rows of {} are no whole blocks of {}", to_string(sizes), format->elements);
  }
  const int64_t blocks = element_count(sizes) / format->elements;
  const TensorView& x = call.input(0);
  if (x.dtype != DType::U8) fail("the blocks must be u8, not {}", dtype_name(x.dtype));
  call.require_sizes(0, Dims{blocks * format->bytes});
  auto* out = call.write<float>(0, call.dtype_attribute("output_dtype", DType::F32), sizes);
  call.parallel(blocks, 16 * format->elements, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const GgufBlock fields{x.as<uint8_t>() + block * format->bytes};
      for (int i = 0; i < format->elements; ++i) {
        out[block * format->elements + i] = format->element(fields, i);
      }
    }
  });
}

}  // namespace

OpEntries block_format_ops() { return {{"DequantizePacked", dequantize_packed}}; }

}  // namespace rw::reference
