// Shuffles, and PTX's mma, ldmatrix and cp.async, with the layouts that the PTX manual gives.

#include <array>
#include <cstring>
#include <vector>

#include "tests/cuda/emulation/machine.h"

namespace rw::emulation {
namespace {

using Lanes = std::span<void* const, kLanes>;

struct Shuffle {
  float given, taken;
  int distance;
};

void exchange(Lanes lanes) {
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    auto& own = *static_cast<Shuffle*>(lanes[lane]);
    own.taken = static_cast<Shuffle*>(lanes[lane ^ own.distance])->given;
  }
}

struct Fragments {
  bool is_bf16;
  float* c;
  const unsigned* a;
  unsigned b[2];
};

/// mma.m16n8k16.row.col.
void multiply(Lanes lanes) {
  float a[16][16], b[16][8], c[16][8] = {};
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const auto& own = *static_cast<Fragments*>(lanes[lane]);
    const unsigned group = lane >> 2, member = lane % 4;
    const auto element = [&](const unsigned* registers, unsigned i) {
      return widen(own.is_bf16, static_cast<uint16_t>(registers[i / 2] >> (i % 2 * 16)));
    };
    for (unsigned i = 0; i < 8; ++i) {
      const bool is_upper = i < 2 || (i >= 4 && i < 6);
      a[is_upper ? group : group + 8][member * 2 + (i & 1) + (i < 4 ? 0 : 8)] = element(own.a, i);
    }
    for (unsigned i = 0; i < 4; ++i)
      b[member * 2 + (i & 1) + (i < 2 ? 0 : 8)][group] = element(own.b, i);
  }
  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < 8; ++column) c[row][column] += a[row][k] * b[k][column];
    }
  }
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    for (unsigned i = 0; i < 4; ++i) {
      static_cast<Fragments*>(lanes[lane])->c[i] +=
          c[(lane >> 2) + (i < 2 ? 0 : 8)][lane % 4 * 2 + (i & 1)];
    }
  }
}

struct MatrixLoad {
  bool is_transposed;
  unsigned* to;
  const unsigned short* row;
};

/// ldmatrix.x4: each four lanes take a row of each matrix, or a column if it is transposed.
void load_matrices(Lanes lanes) {
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const auto& own = *static_cast<MatrixLoad*>(lanes[lane]);
    for (unsigned matrix = 0; matrix < 4; ++matrix) {
      const auto element = [&](unsigned row, unsigned column) -> unsigned {
        if (own.is_transposed) std::swap(row, column);
        return static_cast<MatrixLoad*>(lanes[8 * matrix + row])->row[column];
      };
      own.to[matrix] = element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16;
    }
  }
}

struct PendingCopy {
  void* to;
  std::array<char, 16> bytes;
};
/// By thread.
std::vector<PendingCopy> pending_copies[1024];

void check_shared_row(const void* place) {
  if (reinterpret_cast<uintptr_t>(place) % 16 != 0 || is_device_memory(place, 1))
    abort_kernel("an address that is no aligned row of shared memory");
}

}  // namespace

float shuffle_xor(unsigned lanes, float value, int distance) {
  if (lanes != 0xffffffff || distance < 0 || distance >= 32) abort_kernel("an unknown shuffle");
  Shuffle own{value, 0, distance};
  with_warp(exchange, &own);
  return own.taken;
}

void multiply_fragments(bool is_bf16, float* c, const unsigned* a, unsigned b0, unsigned b1) {
  ++controls().fragment_products;
  Fragments own{is_bf16, c, a, {b0, b1}};
  with_warp(multiply, &own);
}

void load_fragments(bool is_transposed, unsigned* to, const unsigned short* row) {
  check_shared_row(row);
  MatrixLoad own{is_transposed, to, row};
  with_warp(load_matrices, &own);
}

void start_copy(void* to, const void* from, bool is_read) {
  check_shared_row(to);
  check_access(from, is_read ? 16 : 0, 16);
  PendingCopy copy{to, {}};
  if (is_read) std::memcpy(copy.bytes.data(), from, 16);
  std::memset(to, 0xff, 16);
  pending_copies[thread_index.x].push_back(copy);
}

void finish_copies() {
  for (const PendingCopy& copy : pending_copies[thread_index.x])
    std::memcpy(copy.to, copy.bytes.data(), 16);
  pending_copies[thread_index.x].clear();
}

void forget_copies() {
  for (std::vector<PendingCopy>& copies : std::span(pending_copies, block_size.x)) copies.clear();
}

}  // namespace rw::emulation
