// ECA: partial channel sums, then the gates or their gradients, then a rescaling pass.
#include <initializer_list>

#include "cuda_launch.h"
#include "eca_math.h"

namespace mastiframe {
namespace {

constexpr int kPacksPerThread = 2;

// Adjacent elements that move together, 16 bytes to an instruction.
template <class T, int Size>
struct alignas(Size * sizeof(T) < 16 ? Size * sizeof(T) : 16) Pack {
  enum : int { size = Size };
  using W = Wide<T>;
  T elements[Size];
};

// Calls body with the widest Pack that the addresses and the innermost axis allow.
template <class Body>
void dispatch_pack(const Maps& maps, std::initializer_list<Address> tensors, Body body) {
  dispatch_dtype(maps.dtype, [&](auto element) {
    using T = decltype(element);
    constexpr int kSize = 16 / sizeof(T);
    bool is_packable = (maps.channels_last ? maps.channels : maps.pixels()) % kSize == 0;
    for (Address tensor : tensors)
      is_packable &= reinterpret_cast<uintptr_t>(tensor.pointer) % 16 == 0;
    if (is_packable) body(Pack<T, kSize>{});
    else body(Pack<T, 1>{});
  });
}

// How many partial sums each channel has. One thread adds them up, hence the limit.
HOST_DEVICE int64_t count_partials(const Maps& maps) {
  const int64_t summed_together = maps.channels_last ? maps.image_size() : maps.pixels();
  return min_int64(ceil_div(count_chunks(summed_together), 2), min_int64(maps.pixels(), 128));
}

// Adds one pack of x, times the same pack of grad if there is one.
template <class P>
__device__ void accumulate_pack(typename P::W* sums, const P* x, const P* grad, int64_t index) {
  const P values = x[index];
  if (grad) {
    const P factors = grad[index];
    for (int i = 0; i < P::size; ++i) {
      sums[i] += load(values.elements[i]) * load(factors.elements[i]);
    }
  } else {
    for (int i = 0; i < P::size; ++i) sums[i] += load(values.elements[i]);
  }
}

// Channels first: a block sums one chunk of one channel. partials is N x chunks x C.
template <class P>
__global__ void sum_planes(Maps maps, const P* x, const P* grad, typename P::W* partials) {
  using W = typename P::W;
  const int64_t chunks = count_partials(maps), packs = maps.pixels() / P::size;
  const Chunk chunk(blockIdx.x, chunks, packs);
  W sums[P::size] = {};
#pragma unroll 4
  for (int64_t i = chunk.begin + threadIdx.x; i < chunk.end; i += kBlock) {
    accumulate_pack(sums, x, grad, chunk.run * packs + i);
  }
  for (int i = 1; i < P::size; ++i) sums[0] += sums[i];
  const W total = block_sum(sums[0]);
  const int64_t image = chunk.run / maps.channels, channel = chunk.run % maps.channels;
  if (threadIdx.x == 0) partials[(image * chunks + chunk.index) * maps.channels + channel] = total;
}

// Channels last: a block sums up to a warp's width of packs down one chunk of pixels.
template <class P>
__global__ void sum_columns(Maps maps, const P* x, const P* grad, typename P::W* partials) {
  using W = typename P::W;
  SHARED_ARRAY(W, by_thread, kBlock * P::size);
  const int64_t chunks = count_partials(maps), packs = maps.channels / P::size;
  const int64_t tiles = ceil_div(packs, kWarp), first = blockIdx.x % tiles * kWarp;
  const Chunk chunk(blockIdx.x / tiles, chunks, maps.pixels());
  const int columns = min_int64(packs - first, kWarp), rows = kBlock / columns;
  const int thread = threadIdx.x, column = thread % columns, row = thread / columns;
  W sums[P::size] = {};
#pragma unroll 4
  for (int64_t pixel = row < rows ? chunk.begin + row : chunk.end; pixel < chunk.end;
       pixel += rows) {
    accumulate_pack(sums, x, grad, (chunk.run * maps.pixels() + pixel) * packs + first + column);
  }
  for (int i = 0; i < P::size; ++i) by_thread[thread * P::size + i] = sums[i];
  __syncthreads();
  if (thread >= columns * P::size) return;
  W total = 0;
  for (int r = 0; r < rows; ++r) total += by_thread[r * columns * P::size + thread];
  partials[(chunk.run * chunks + chunk.index) * maps.channels + first * P::size + thread] = total;
}

template <class P>
void sum_channels(const Queue& queue, const Maps& maps, const P* x, const P* grad,
                  typename P::W* partials) {
  const int64_t blocks = maps.images * count_partials(maps);
  if (maps.channels_last) {
    const int64_t tiles = ceil_div(maps.channels / P::size, kWarp);
    launch_kernel(queue, sum_columns<P>, blocks * tiles, maps, x, grad, partials);
  } else {
    launch_kernel(queue, sum_planes<P>, blocks * maps.channels, maps, x, grad, partials);
  }
}

template <class W>
__device__ W sum_channel_partials(const Maps& maps, const W* partials, int64_t image,
                                  int64_t channel) {
  const int64_t chunks = count_partials(maps);
  W total = 0;
#pragma unroll 16
  for (int64_t i = 0; i < chunks; ++i) {
    total += partials[(image * chunks + i) * maps.channels + channel];
  }
  return total;
}

// A block for each image.
template <class W>
__global__ void compute_gates(Maps maps, ChannelKernel<W> kernel, const W* partials, W* means,
                              W* gates) {
  const int64_t image = blockIdx.x, first = image * maps.channels;
  for (int64_t c = threadIdx.x; c < maps.channels; c += kBlock) {
    means[first + c] = sum_channel_partials(maps, partials, image, c) / W(maps.pixels());
  }
  __syncthreads();
  for (int64_t c = threadIdx.x; c < maps.channels; c += kBlock) {
    gates[first + c] = kernel.compute_gate(means + first, c);
  }
}

// A block for each image. A channel's shift is what each of its pixels gets through the mean.
template <class W>
__global__ void compute_shifts(Maps maps, ChannelKernel<W> kernel, const W* partials,
                               const W* gates, W* logits, W* shifts) {
  const int64_t image = blockIdx.x, first = image * maps.channels;
  for (int64_t c = threadIdx.x; c < maps.channels; c += kBlock) {
    logits[first + c] =
        compute_logit_gradient(sum_channel_partials(maps, partials, image, c), gates[first + c]);
  }
  __syncthreads();
  for (int64_t c = threadIdx.x; c < maps.channels; c += kBlock) {
    shifts[first + c] = kernel.compute_mean_gradient(logits + first, c) / W(maps.pixels());
  }
}

// A block for each tap.
template <class W>
__global__ void compute_tap_gradients(Maps maps, ChannelKernel<W> kernel, const W* means,
                                      const W* logits, W* grad_weight) {
  W sum = 0;
  for (int64_t i = threadIdx.x; i < maps.images * maps.channels; i += kBlock) {
    const int64_t channel = i % maps.channels;
    sum += logits[i] * kernel.get_tap_input(means + (i - channel), channel, blockIdx.x);
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) grad_weight[blockIdx.x] = sum;
}

// out = in * scale + shift. scales and shifts (or null) are N x C.
// Blocks run from the end of the batch, which the summing pass has just left in the L2 cache.
template <class P>
__global__ void rescale_packs(Maps maps, int64_t block_count, const P* in,
                              const typename P::W* scales, const typename P::W* shifts, P* out) {
  using W = typename P::W;
  using Factors = Pack<W, P::size>;
  const int64_t pack_count = maps.size() / P::size;
  const int64_t first = (block_count - 1 - blockIdx.x) * kPacksPerThread * kBlock + threadIdx.x;
  P packs[kPacksPerThread];
  for (int k = 0; k < kPacksPerThread; ++k) {
    if (first + k * kBlock < pack_count) packs[k] = in[first + k * kBlock];
  }
  for (int k = 0; k < kPacksPerThread; ++k) {
    const int64_t index = first + k * kBlock;
    if (index >= pack_count) return;
    Factors scale, shift{};
    if (maps.channels_last) {
      const int64_t columns = maps.channels / P::size;
      const int64_t map = index / (columns * maps.pixels()) * columns + index % columns;
      scale = reinterpret_cast<const Factors*>(scales)[map];
      if (shifts) shift = reinterpret_cast<const Factors*>(shifts)[map];
    } else {
      const int64_t map = index / (maps.pixels() / P::size);
      for (W& element : scale.elements) element = scales[map];
      for (W& element : shift.elements) element = shifts ? shifts[map] : 0;
    }
    for (int i = 0; i < P::size; ++i) {
      store(packs[k].elements[i],
            load(packs[k].elements[i]) * scale.elements[i] + shift.elements[i]);
    }
    out[index] = packs[k];
  }
}

template <class P>
void rescale_channels(const Queue& queue, const Maps& maps, const P* in,
                      const typename P::W* scales, const typename P::W* shifts, P* out) {
  const int64_t blocks = ceil_div(maps.size() / P::size, kPacksPerThread * kBlock);
  launch_kernel(queue, rescale_packs<P>, blocks, maps, blocks, in, scales, shifts, out);
}

}  // namespace

int64_t get_eca_scratch_bytes(const Maps& maps) {
  return maps.images * maps.channels * (count_partials(maps) + 2) * sizeof(double);
}

void eca_forward(Queue queue, Maps maps, Address x, Address weight, int taps, Address out,
                 Address pooled) {
  dispatch_pack(maps, {x, out, pooled}, [&](auto pack) {
    using P = decltype(pack);
    using W = typename P::W;
    const ChannelKernel<W> kernel{weight.as<W>(), taps, maps.channels};
    W* partials = queue.scratch.as<W>();
    W* means = pooled.as<W>();
    W* gates = means + maps.images * maps.channels;
    sum_channels<P>(queue, maps, x.as<P>(), nullptr, partials);
    launch_kernel(queue, compute_gates<W>, maps.images, maps, kernel, partials, means, gates);
    rescale_channels<P>(queue, maps, x.as<P>(), gates, nullptr, out.as<P>());
  });
}

void eca_backward(Queue queue, Maps maps, Address grad, Address x, Address weight, int taps,
                  Address pooled, Address grad_x, Address grad_weight) {
  dispatch_pack(maps, {grad, x, grad_x, pooled}, [&](auto pack) {
    using P = decltype(pack);
    using W = typename P::W;
    const ChannelKernel<W> kernel{weight.as<W>(), taps, maps.channels};
    const int64_t count = maps.images * maps.channels;
    const W *means = pooled.as<W>(), *gates = means + count;
    W *logits = queue.scratch.as<W>(), *shifts = logits + count, *partials = shifts + count;
    sum_channels<P>(queue, maps, x.as<P>(), grad.as<P>(), partials);
    launch_kernel(queue, compute_shifts<W>, maps.images, maps, kernel, partials, gates, logits,
                  shifts);
    launch_kernel(queue, compute_tap_gradients<W>, taps, maps, kernel, means, logits,
                  grad_weight.as<W>());
    rescale_channels<P>(queue, maps, grad.as<P>(), gates, shifts, grad_x.as<P>());
  });
}

}  // namespace mastiframe
