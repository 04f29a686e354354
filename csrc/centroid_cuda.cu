// The centroid loss: partial moments, one block that turns them into the loss, and a fill backward.
#include "centroid_math.h"
#include "cuda_launch.h"

namespace mastiframe {
namespace {

template <class W>
__device__ Moments<double> reduce_moments(const Moments<W>& local) {
  const double mass = block_sum(local.mass), x = block_sum(local.x), y = block_sum(local.y);
  return {mass, x, y};
}

// A block for each chunk of each class map. partials is N x C x chunks.
template <class T>
__global__ void sum_moments(Maps maps, const T* probabilities, Truth truth,
                            MapMoments<double>* partials) {
  using W = Wide<T>;
  const Chunk chunk(blockIdx.x, count_chunks(maps.pixels()), maps.pixels());
  const int64_t image = chunk.run / maps.channels, channel = chunk.run % maps.channels;
  MapMoments<double> total{};
  if (is_scored(maps, truth, image, channel)) {
    MapMoments<W> local{};
    for (int64_t pixel = chunk.begin + threadIdx.x; pixel < chunk.end; pixel += kBlock) {
      const int label = truth.get_label(image * maps.pixels() + pixel, maps.channels);
      if (label == kIgnored) continue;
      const W weight = load(probabilities[maps.get_offset(image, channel, pixel)]);
      const W x = pixel % maps.width, y = pixel / maps.width;
      local.predicted.add(Moments<W>{weight, weight * x, weight * y});
      if (label == channel) local.truth.add(Moments<W>{1, x, y});
    }
    total.predicted = reduce_moments(local.predicted);
    total.truth = reduce_moments(local.truth);
  }
  if (threadIdx.x == 0) partials[blockIdx.x] = total;
}

// One block.
template <class W>
__global__ void finish_loss(Maps maps, const MapMoments<double>* partials, double epsilon, W* loss,
                            Slope<W>* slopes) {
  const int64_t count = maps.images * maps.channels, chunks = count_chunks(maps.pixels());
  Terms terms{};
  for (int64_t map = threadIdx.x; map < count; map += kBlock) {
    MapMoments<double> sums{};
    for (int64_t chunk = 0; chunk < chunks; ++chunk) sums.add(partials[map * chunks + chunk]);
    slopes[map] = terms.add<W>(maps, sums, epsilon);
  }
  terms.total = block_sum(terms.total);
  terms.count = block_sum(terms.count);
  for (int64_t map = threadIdx.x; map < count; map += kBlock) {
    slopes[map] = slopes[map].scale_by(terms.get_term_weight());
  }
  if (threadIdx.x == 0) *loss = terms.compute_mean();
}

// A thread for each pixel.
template <class T>
__global__ void fill_gradient(Maps maps, const Wide<T>* grad_loss, Truth truth,
                              const Slope<Wide<T>>* slopes, T* grad) {
  using W = Wide<T>;
  const int64_t index = int64_t(blockIdx.x) * kBlock + threadIdx.x;
  if (index >= maps.images * maps.pixels()) return;
  const int64_t image = index / maps.pixels(), pixel = index % maps.pixels();
  const W x = pixel % maps.width, y = pixel / maps.width;
  const bool counted = truth.get_label(index, maps.channels) != kIgnored;
  for (int64_t channel = 0; channel < maps.channels; ++channel) {
    const W slope = slopes[image * maps.channels + channel].scale_by(*grad_loss).evaluate_at(x, y);
    store(grad[maps.get_offset(image, channel, pixel)], counted ? slope : W(0));
  }
}

int64_t count_partials(const Maps& maps) {
  return maps.images * maps.channels * count_chunks(maps.pixels());
}

}  // namespace

int64_t get_centroid_scratch_bytes(const Maps& maps) {
  return count_partials(maps) * sizeof(MapMoments<double>);
}

void centroid_forward(Queue queue, Maps maps, Address probabilities, Truth truth, double epsilon,
                      Address loss, Address slopes) {
  dispatch_dtype(maps.dtype, [&](auto element) {
    using T = decltype(element);
    using W = Wide<T>;
    auto* partials = queue.scratch.as<MapMoments<double>>();
    launch_kernel(queue, sum_moments<T>, count_partials(maps), maps, probabilities.as<T>(), truth,
                  partials);
    launch_kernel(queue, finish_loss<W>, 1, maps, partials, epsilon, loss.as<W>(),
                  slopes.as<Slope<W>>());
  });
}

void centroid_backward(Queue queue, Maps maps, Address grad_loss, Truth truth, Address slopes,
                       Address grad) {
  dispatch_dtype(maps.dtype, [&](auto element) {
    using T = decltype(element);
    using W = Wide<T>;
    launch_kernel(queue, fill_gradient<T>, ceil_div(maps.images * maps.pixels(), kBlock), maps,
                  grad_loss.as<W>(), truth, slopes.as<Slope<W>>(), grad.as<T>());
  });
}

}  // namespace mastiframe
