#pragma once

// The element types that ops convert but do not compute in: floats of up to 8 bits, and integers
// of 4 and 2. Under 8 bits, elements are packed from the lowest bit of each byte.

#include <cstdint>

#include "engine/graph/dtype.h"

namespace rw {

bool is_narrow(DType dtype);
/// i4, u4, i2 or u2.
bool is_narrow_integer(DType dtype);

/// What becomes of a number that a narrow float cannot hold.
struct Narrowing {
  enum class Exponent : uint8_t { Up, Down, Nearest };

  /// Too large gives the largest number, and not an infinity or NaN.
  bool saturates = true;
  /// How f8e8m0 rounds. The other types round to nearest, and ties to even.
  Exponent exponent = Exponent::Up;
};

/// As `convert`, where either type is narrow or both are.
void convert_narrow(DType from, const void* source, DType to, void* target, int64_t count,
                    Narrowing narrowing = {});

/// Between packed elements of `bits` each, and a byte for each.
void unpack_codes(int bits, const void* packed, uint8_t* codes, int64_t count);
void pack_codes(int bits, const uint8_t* codes, void* packed, int64_t count);

}  // namespace rw
