// The centroid loss: one read of the probabilities forward, one write of the gradient backward.
#include <algorithm>
#include <vector>

#include "centroid_math.h"
#include "cpu_runtime.h"

namespace mastiframe {
namespace {

// Calls body with the distance between a map's pixels, as a constant where that helps vectorizing.
template <class Body>
void dispatch_pixel_stride(const Maps& maps, Body body) {
  switch (maps.pixel_stride()) {
    case 1: return body(std::integral_constant<int, 1>{});
    case 3: return body(std::integral_constant<int, 3>{});
    default: return body(int(maps.pixel_stride()));
  }
}

void read_labels(const Maps& maps, const Truth truth, int64_t image, int64_t row, int* labels) {
  const int64_t start = image * maps.pixels() + row * maps.width;
  const int64_t width = maps.width, classes = maps.channels;
  if (truth.is_int64) {
    for (int64_t x = 0; x < width; ++x) labels[x] = truth.get_label(start + x, classes);
    return;
  }
  // Widening bytes to 64 bits, as Truth::get_label does, would slow this loop fourfold.
  const uint8_t* target = truth.target.as<uint8_t>() + start;
  for (int64_t x = 0; x < width; ++x) labels[x] = target[x] < int(classes) ? target[x] : kIgnored;
}

template <class T, class Stride>
MapMoments<double> compute_row_moments(const T* map, Stride stride, const int* labels, int channel,
                                       int width, int64_t row) {
  using W = Wide<T>;
  W mass = 0, moment = 0, area = 0, area_moment = 0;
#pragma omp simd reduction(+ : mass, moment, area, area_moment)
  for (int x = 0; x < width; ++x) {
    const W probability = load(map[int64_t(x) * stride]);
    const W weight = labels[x] != kIgnored ? probability : W(0);
    const W inside = labels[x] == channel ? W(1) : W(0);
    mass += weight;
    moment += weight * W(x);
    area += inside;
    area_moment += inside * W(x);
  }
  return {{mass, moment, double(mass) * row}, {area, area_moment, double(area) * row}};
}

template <class T, class Stride>
void sum_image(const Maps& maps, Stride stride, const T* probabilities, const Truth& truth,
               int64_t image, MapMoments<double>* sums) {
  std::vector<int> labels(maps.width);
  run_vectorized([&](auto) {
    for (int64_t row = 0; row < maps.height; ++row) {
      read_labels(maps, truth, image, row, labels.data());
      for (int channel = 0; channel < maps.channels; ++channel) {
        if (!is_scored(maps, truth, image, channel)) continue;
        const T* map = probabilities + maps.get_offset(image, channel, row * maps.width);
        sums[channel].add(
            compute_row_moments(map, stride, labels.data(), channel, maps.width, row));
      }
    }
  });
}

// Fills a row of `count` interleaved class maps.
template <class T, class Count>
void fill_row(T* out, Count count, const Slope<Wide<T>>* __restrict slopes,
              const int* __restrict labels, int width, Wide<T> y) {
  using W = Wide<T>;
  for (int x = 0; x < width; ++x) {
    for (int channel = 0; channel < count; ++channel) {
      const W slope = slopes[channel].evaluate_at(W(x), y);
      store(out[int64_t(x) * count + channel], labels[x] != kIgnored ? slope : W(0));
    }
  }
}

template <class T, class Stride>
void fill_image(const Maps& maps, Stride stride, const Slope<Wide<T>>* slopes, const Truth& truth,
                int64_t image, T* grad) {
  std::vector<int> labels(maps.width);
  run_vectorized([&](auto) {
    for (int64_t row = 0; row < maps.height; ++row) {
      read_labels(maps, truth, image, row, labels.data());
      for (int channel = 0; channel < maps.channels; channel += stride) {
        T* out = grad + maps.get_offset(image, channel, row * maps.width);
        fill_row(out, stride, slopes + channel, labels.data(), maps.width, row);
      }
    }
  });
}

}  // namespace

void centroid_forward(Queue queue, Maps maps, Address probabilities, Truth truth, double epsilon,
                      Address loss, Address slopes) {
  dispatch_dtype(maps.dtype, [&](auto element) {
    using T = decltype(element);
    using W = Wide<T>;
    std::vector<MapMoments<double>> sums(maps.images * maps.channels);
    parallel_for(maps.images, choose_thread_count(queue.threads, maps.size()), [&](int64_t image) {
      std::vector<MapMoments<double>> local(maps.channels);  // Threads share no cache line.
      dispatch_pixel_stride(maps, [&](auto stride) {
        sum_image(maps, stride, probabilities.as<T>(), truth, image, local.data());
      });
      std::copy(local.begin(), local.end(), &sums[image * maps.channels]);
    });
    Terms terms{};
    Slope<W>* out = slopes.as<Slope<W>>();
    for (size_t i = 0; i < sums.size(); ++i) out[i] = terms.add<W>(maps, sums[i], epsilon);
    for (size_t i = 0; i < sums.size(); ++i) out[i] = out[i].scale_by(terms.get_term_weight());
    *loss.as<W>() = terms.compute_mean();
  });
}

void centroid_backward(Queue queue, Maps maps, Address grad_loss, Truth truth, Address slopes,
                       Address grad) {
  dispatch_dtype(maps.dtype, [&](auto element) {
    using T = decltype(element);
    using W = Wide<T>;
    request_huge_pages(grad.pointer, maps.size() * sizeof(T));
    parallel_for(maps.images, choose_thread_count(queue.threads, maps.size()), [&](int64_t image) {
      const Slope<W>* first = slopes.as<Slope<W>>() + image * maps.channels;
      std::vector<Slope<W>> scaled(first, first + maps.channels);
      for (Slope<W>& slope : scaled) slope = slope.scale_by(*grad_loss.as<W>());
      dispatch_pixel_stride(maps, [&](auto stride) {
        fill_image(maps, stride, scaled.data(), truth, image, grad.as<T>());
      });
    });
  });
}

}  // namespace mastiframe
