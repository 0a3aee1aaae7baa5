#pragma once

// What the parts of the emulation share.

#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#include <library_types.h>
#pragma GCC visibility pop

#include <functional>
#include <span>
#include <string>

#include "tests/cuda/emulation/device.h"

namespace rw::emulation {

constexpr unsigned kLanes = 32;

/// Whether one allocation holds all of these bytes.
bool is_device_memory(const void* place, size_t bytes);
/// The host faults on device memory at all other times.
void with_memory_open(const std::function<void()>& work);

/// At a wait. Pinned memory that changed after an upload of it was queued is a fault.
void finish_uploads();

/// The next wait on a stream fails with this message.
void report_fault(const std::string& message);
/// Does the work now, or records it if the stream is being captured.
void enqueue(cudaStream_t stream, const std::function<void()>& work);
bool is_any_stream_captured();
cudaError_t enqueue_kernel(dim3 grid, dim3 block, cudaStream_t stream,
                           const std::function<void()>& kernel);

void run_grid(Triple grid, unsigned threads, const std::function<void()>& kernel);
/// From one of a kernel's threads.
[[noreturn]] void abort_kernel(const char* why);
/// Waits for all lanes of the warp, and then runs `operation` once on what they gave.
using WarpOperation = void (*)(std::span<void* const, kLanes> lanes);
void with_warp(WarpOperation operation, void* operands);
/// Drops the copies that a block began and never finished.
void forget_copies();

/// An element of a matrix of one of the libraries.
size_t size_of(cudaDataType type);
float element_at(const void* data, cudaDataType type, int64_t index);
void set_element(void* data, cudaDataType type, int64_t index, float value);

}  // namespace rw::emulation
