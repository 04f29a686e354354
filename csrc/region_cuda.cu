// Region maxima. fmaxf ignores NaN, so NaN stands both for a missing pixel and for an empty region.
#include "cuda_launch.h"

namespace mastiframe {
namespace {

// A block for each chunk of each frame, held in registers. partials is N x classes x chunks.
__global__ void compute_chunk_maxima(Maps maps, const float* celsius, const uint8_t* labels,
                                     float* partials) {
  const int64_t chunks = count_chunks(maps.pixels());
  const Chunk chunk(blockIdx.x, chunks, maps.pixels());
  float local_celsius[kItemsPerThread];
  int local_labels[kItemsPerThread];
  for (int i = 0; i < kItemsPerThread; ++i) {
    const int64_t pixel = chunk.begin + i * kBlock + threadIdx.x;
    const int64_t index = chunk.run * maps.pixels() + pixel;
    local_celsius[i] = pixel < chunk.end ? celsius[index] : NAN;
    local_labels[i] = pixel < chunk.end ? labels[index] : kIgnored;
  }
  for (int label = 0; label < maps.channels; ++label) {
    float maximum = NAN;
    for (int i = 0; i < kItemsPerThread; ++i) {
      if (local_labels[i] == label) maximum = fmaxf(maximum, local_celsius[i]);
    }
    maximum = block_reduce(maximum, [](float a, float b) { return fmaxf(a, b); });
    const int64_t region = chunk.run * maps.channels + label;
    if (threadIdx.x == 0) partials[region * chunks + chunk.index] = maximum;
  }
}

// A thread for each region of each frame.
__global__ void reduce_region_maxima(Maps maps, const float* partials, float* out) {
  const int64_t region = int64_t(blockIdx.x) * kBlock + threadIdx.x;
  if (region >= maps.images * maps.channels) return;
  const int64_t chunks = count_chunks(maps.pixels());
  float maximum = NAN;
  for (int64_t i = 0; i < chunks; ++i) maximum = fmaxf(maximum, partials[region * chunks + i]);
  out[region] = maximum;
}

}  // namespace

int64_t get_region_scratch_bytes(const Maps& maps) {
  return maps.images * maps.channels * count_chunks(maps.pixels()) * sizeof(float);
}

void region_max(Queue queue, Maps maps, Address celsius, Address labels, Address out) {
  float* partials = queue.scratch.as<float>();
  launch_kernel(queue, compute_chunk_maxima, maps.images * count_chunks(maps.pixels()), maps,
                celsius.as<float>(), labels.as<uint8_t>(), partials);
  launch_kernel(queue, reduce_region_maxima, ceil_div(maps.images * maps.channels, kBlock), maps,
                partials, out.as<float>());
}

}  // namespace mastiframe
