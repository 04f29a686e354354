// What the .cu files need from CUDA. Without nvcc, the emulation supplies it.
#pragma once

#include <string>

#include "operators.h"

#ifdef __CUDACC__
#include <cuda_runtime.h>
#define SHARED_ARRAY(Type, name, count) __shared__ Type name[count]
#else
#include "cuda_emulation.h"
#endif

namespace mastiframe {

constexpr int kWarp = 32;
constexpr int kBlock = 256;

#ifdef __CUDACC__
inline void check_cuda(cudaError_t status) {
  if (status == cudaSuccess) return;
  throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
}
#endif

// Every kernel runs on a 1-D grid of kBlock-thread blocks.
template <class... Parameters, class... Arguments>
void launch_kernel([[maybe_unused]] const Queue& queue, void (*kernel)(Parameters...),
                   int64_t blocks, Arguments... arguments) {
  if (blocks < 1 || blocks > INT32_MAX) throw std::length_error("the batch does not fit a grid");
#ifdef __CUDACC__
  check_cuda(cudaSetDevice(queue.device));
  const auto stream = static_cast<cudaStream_t>(queue.stream.pointer);
  kernel<<<unsigned(blocks), kBlock, 0, stream>>>(arguments...);
  check_cuda(cudaGetLastError());
#else
  emulation::run_grid(blocks, kBlock, [&] { kernel(arguments...); });
#endif
}

// Gives every thread the combination of the whole block's values, so all of them must call it.
// Reductions use no atomics, which keeps results the same from run to run.
template <class T, class Combine>
__device__ T block_reduce(T value, Combine combine) {
  SHARED_ARRAY(T, by_warp, kBlock / kWarp);
  for (int mask = kWarp / 2; mask > 0; mask /= 2) {
    value = combine(value, __shfl_xor_sync(0xffffffffu, value, mask));
  }
  if (threadIdx.x % kWarp == 0) by_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = by_warp[0];
  for (int warp = 1; warp < kBlock / kWarp; ++warp) value = combine(value, by_warp[warp]);
  __syncthreads();  // The next call writes by_warp again.
  return value;
}

template <class T>
__device__ T block_sum(T value) {
  return block_reduce(value, [](T a, T b) { return a + b; });
}

struct Scan {
  int prefix, total;
};

// Gives every thread the sum of the values of the threads before it, and that of the whole block.
__device__ inline Scan block_scan(int value) {
  SHARED_ARRAY(int, warp_totals, kBlock / kWarp);
  Scan scan{0, 0};
  for (int mask = 1; mask < kWarp; mask *= 2) {
    const int partner = __shfl_xor_sync(0xffffffffu, value, mask);
    if (threadIdx.x & mask) scan.prefix += partner;
    value += partner;
  }
  const int warp_index = threadIdx.x / kWarp;
  if (threadIdx.x % kWarp == 0) warp_totals[warp_index] = value;
  __syncthreads();
  for (int warp = 0; warp < kBlock / kWarp; ++warp) {
    if (warp < warp_index) scan.prefix += warp_totals[warp];
    scan.total += warp_totals[warp];
  }
  __syncthreads();  // The next call writes warp_totals again.
  return scan;
}

// A block's item range, when each of several runs of items is split into equal chunks.
struct Chunk {
  int64_t run, index, begin, end;

  __device__ Chunk(int64_t block, int64_t chunks, int64_t items) {
    const int64_t size = ceil_div(items, chunks);
    run = block / chunks;
    index = block % chunks;
    begin = index * size;
    end = min_int64(begin + size, items);
  }
};

constexpr int kItemsPerThread = 16;

// So many chunks that none has more than kItemsPerThread items for each thread.
HOST_DEVICE int64_t count_chunks(int64_t items) {
  return ceil_div(items, kItemsPerThread * kBlock);
}

}  // namespace mastiframe
