// ECA. Each direction sums an image by channel and then rescales it while it is still in cache.
#include <algorithm>
#include <vector>

#include "cpu_runtime.h"
#include "eca_math.h"
#include "operators.h"

namespace mastiframe {
namespace {

// Work is partitioned by size, never by thread count, so that results do not depend on the latter.
constexpr int64_t kTileElements = 16384;

// An image as a matrix of adjacent elements, split into tiles of whole rows. Channels first, a row
// is one channel. Channels last, it is several pixels: a long loop even with few channels.
struct Rows {
  int64_t size, length, rows_per_tile, tile_count;

  explicit Rows(const Maps& maps) : size(maps.image_size()) {
    length = maps.channels_last ? maps.channels * ceil_div(256, maps.channels) : maps.pixels();
    rows_per_tile = ceil_div(kTileElements, length);
    tile_count = ceil_div(size, length * rows_per_tile);
  }

  // Calls visit(row, first element, element count) for each row of a tile.
  template <class Visit>
  void for_each_row(int64_t tile, Visit visit) const {
    run_vectorized([&](auto) {
      const int64_t end = min_int64((tile + 1) * rows_per_tile, ceil_div(size, length));
      for (int64_t row = tile * rows_per_tile; row < end; ++row) {
        visit(row, row * length, min_int64(length, size - row * length));
      }
    });
  }
};

// Independent partial sums let the loop vectorize, and short runs keep their rounding small.
template <class W, class Term>
double sum_run(Term term, int64_t start, int64_t count) {
  constexpr int kLanes = 32;
  double total = 0;
  const int64_t end = start + count;
  while (start + kLanes <= end) {
    W lanes[kLanes] = {};
    for (const int64_t stop = min_int64(start + kTileElements, end); start + kLanes <= stop;
         start += kLanes) {
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += term(start + lane);
    }
    W sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int lane = 0; lane < kLanes; ++lane) sum += lanes[lane];
    total += sum;
  }
  for (; start < end; ++start) total += term(start);
  return total;
}

// Sums term(element) over each channel of one image.
template <class W, class Term>
std::vector<double> sum_channels(const Maps& maps, int threads, Term term) {
  const Rows rows(maps);
  std::vector<double> sums(maps.channels);
  if (!maps.channels_last) {
    parallel_for(rows.tile_count, threads, [&](int64_t tile) {
      rows.for_each_row(tile, [&](int64_t channel, int64_t start, int64_t count) {
        sums[channel] = sum_run<W>(term, start, count);
      });
    });
    return sums;
  }
  std::vector<W> partials(rows.tile_count * rows.length);
  parallel_for(rows.tile_count, threads, [&](int64_t tile) {
    W* partial = &partials[tile * rows.length];
    rows.for_each_row(tile, [partial, term](int64_t, int64_t start, int64_t count) {
#pragma omp simd
      for (int64_t i = 0; i < count; ++i) partial[i] += term(start + i);
    });
  });
  for (size_t start = 0; start < partials.size(); start += maps.channels) {
    for (int64_t c = 0; c < maps.channels; ++c) sums[c] += partials[start + c];
  }
  return sums;
}

template <class W>
std::vector<W> tile_values(const W* values, int64_t count, int64_t length) {
  std::vector<W> row(length);
  for (int64_t start = 0; start < length; start += count) std::copy_n(values, count, &row[start]);
  return row;
}

// out = in * scale + shift over one image, with a scale and a shift for each channel.
template <class T, class W>
void rescale_channels(const Maps& maps, int threads, const T* in, const W* scale, const W* shift,
                      T* out) {
  const Rows rows(maps);
  std::vector<W> scale_row, shift_row;
  if (maps.channels_last) {
    scale = (scale_row = tile_values(scale, maps.channels, rows.length)).data();
    shift = (shift_row = tile_values(shift, maps.channels, rows.length)).data();
  }
  parallel_for(rows.tile_count, threads, [&](int64_t tile) {
    rows.for_each_row(tile, [&](int64_t row, int64_t start, int64_t count) {
      const T* from = in + start;
      T* to = out + start;
      const W *scales = scale, *shifts = shift;
      if (maps.channels_last) {
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) store(to[i], load(from[i]) * scales[i] + shifts[i]);
      } else {
        const W factor = scales[row], offset = shifts[row];
#pragma omp simd
        for (int64_t i = 0; i < count; ++i) store(to[i], load(from[i]) * factor + offset);
      }
    });
  });
}

// Calls body(image, threads): a thread for each image if the load balances, else all threads on
// each.
template <class Body>
void for_each_image(const Queue& queue, const Maps& maps, Body body) {
  const int threads = choose_thread_count(queue.threads, maps.size());
  const int within = choose_thread_count(threads, maps.image_size());
  const bool by_image = within == 1 || maps.images % threads == 0 || maps.images >= 4 * threads;
  parallel_for(maps.images, by_image ? threads : 1,
               [&](int64_t image) { body(image, by_image ? 1 : within); });
}

}  // namespace

void eca_forward(Queue queue, Maps maps, Address x, Address weight, int taps, Address out,
                 Address pooled) {
  dispatch_dtype(maps.dtype, [&](auto element) {
    using T = decltype(element);
    using W = Wide<T>;
    const int64_t channels = maps.channels;
    const ChannelKernel<W> kernel{weight.as<W>(), taps, channels};
    const std::vector<W> no_shift(channels);
    request_huge_pages(out.pointer, maps.size() * sizeof(T));
    for_each_image(queue, maps, [&](int64_t image, int threads) {
      const T* in = x.as<T>() + image * maps.image_size();
      W* means = pooled.as<W>() + image * channels;
      W* gates = means + maps.images * channels;
      const auto sums = sum_channels<W>(maps, threads, [in](int64_t i) { return load(in[i]); });
      for (int64_t c = 0; c < channels; ++c) means[c] = sums[c] / maps.pixels();
      for (int64_t c = 0; c < channels; ++c) gates[c] = kernel.compute_gate(means, c);
      rescale_channels(maps, threads, in, gates, no_shift.data(),
                       out.as<T>() + image * maps.image_size());
    });
  });
}

void eca_backward(Queue queue, Maps maps, Address grad, Address x, Address weight, int taps,
                  Address pooled, Address grad_x, Address grad_weight) {
  dispatch_dtype(maps.dtype, [&](auto element) {
    using T = decltype(element);
    using W = Wide<T>;
    const int64_t channels = maps.channels;
    const ChannelKernel<W> kernel{weight.as<W>(), taps, channels};
    std::vector<double> tap_gradients(maps.images * taps);
    request_huge_pages(grad_x.pointer, maps.size() * sizeof(T));
    for_each_image(queue, maps, [&](int64_t image, int threads) {
      const T* in = x.as<T>() + image * maps.image_size();
      const T* upstream = grad.as<T>() + image * maps.image_size();
      const W* means = pooled.as<W>() + image * channels;
      const W* gates = means + maps.images * channels;
      const auto sums = sum_channels<W>(
          maps, threads, [in, upstream](int64_t i) { return load(in[i]) * load(upstream[i]); });
      std::vector<W> logits(channels), shifts(channels);
      for (int64_t c = 0; c < channels; ++c)
        logits[c] = compute_logit_gradient(W(sums[c]), gates[c]);
      for (int64_t c = 0; c < channels; ++c) {
        shifts[c] = kernel.compute_mean_gradient(logits.data(), c) / maps.pixels();
      }
      for (int tap = 0; tap < taps; ++tap) {
        double sum = 0;
        for (int64_t c = 0; c < channels; ++c)
          sum += logits[c] * kernel.get_tap_input(means, c, tap);
        tap_gradients[image * taps + tap] = sum;
      }
      rescale_channels(maps, threads, upstream, gates, shifts.data(),
                       grad_x.as<T>() + image * maps.image_size());
    });
    for (int tap = 0; tap < taps; ++tap) {
      double sum = 0;
      for (size_t i = tap; i < tap_gradients.size(); i += taps) sum += tap_gradients[i];
      grad_weight.as<W>()[tap] = sum;
    }
  });
}

}  // namespace mastiframe
