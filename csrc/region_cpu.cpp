// Region temperatures in one pass. Most blocks of a mask hold one label, and need no masking.
#include <algorithm>
#include <utility>
#include <vector>

#include "cpu_runtime.h"
#include "operators.h"
#include "region_stats.h"
#include "simd.h"

namespace mastiframe {
namespace {

constexpr int kBlockPixels = 32;

struct Region {
  float max_c = -INFINITY;
  double sum_c = 0;
  int64_t area = 0;
  int64_t max_row = 0;
};

// Per-lane statistics of one region. Without WithSums, only the maximum.
template <int L, bool WithSums>
struct alignas(64) Accumulator {
  using Floats = Vector<float, L>;
  using Integers = Vector<int32_t, L>;

  Floats maximum = Floats{} - INFINITY, maximum_before_row = maximum;
  Integers maximum_row{}, area{};
  WideSum<L> sum;

  // Comparisons with NaN are false, so it changes nothing.
  void add_lanes(const Floats& value) {
    maximum = value > maximum ? value : maximum;
    if constexpr (WithSums) {
      const auto is_measured = value == value;
      sum.add_floats(is_measured ? value : Floats{});
      area -= is_measured ? Integers{} - 1 : Integers{};
    }
  }

  void add_uniform_block(const float* celsius) {
    for (int start = 0; start < kBlockPixels; start += L) {
      Floats value;
      memcpy(&value, celsius + start, sizeof value);
      add_lanes(value);
    }
  }

  // Pixels with another label become NaN.
  template <size_t... Lane>
  void add_mixed_block(const float* celsius, const uint8_t* labels, int label,
                       std::index_sequence<Lane...>) {
    for (int start = 0; start < kBlockPixels; start += L) {
      Floats value;
      memcpy(&value, celsius + start, sizeof value);
      add_lanes(Integers{labels[start + Lane]...} == label ? value : Floats{} + NAN);
    }
  }

  void end_row(int row) {
    maximum_row = maximum > maximum_before_row ? Integers{} + row : maximum_row;
    maximum_before_row = maximum;
  }

  Region reduce_lanes() const {
    Region region;
    for (int lane = 0; lane < L; ++lane) {
      const float max_c = get_lane<float>(maximum, lane);
      const int32_t row = get_lane<int32_t>(maximum_row, lane);
      if (max_c > region.max_c || (max_c == region.max_c && row < region.max_row)) {
        region.max_c = max_c;
        region.max_row = row;
      }
      region.area += get_lane<int32_t>(area, lane);
    }
    region.sum_c = sum.reduce_lanes();
    return region;
  }
};

bool is_uniform_block(const uint8_t* labels, uint8_t label) {
  uint64_t differences = 0;
  for (int start = 0; start < kBlockPixels; start += 8) {
    uint64_t word;
    memcpy(&word, labels + start, sizeof word);
    differences |= word ^ (label * 0x0101010101010101u);
  }
  return !differences;
}

// count is a multiple of kBlockPixels.
template <int L, bool WithSums>
void scan_blocks(const float* celsius, const uint8_t* labels, int64_t count,
                 Accumulator<L, WithSums>* accumulators, int classes) {
  for (int64_t start = 0; start < count;) {
    const uint8_t first = labels[start];
    if (!is_uniform_block(labels + start, first)) {
      for (int label = 0; label < classes; ++label) {
        accumulators[label].add_mixed_block(celsius + start, labels + start, label,
                                            std::make_index_sequence<L>{});
      }
      start += kBlockPixels;
      continue;
    }
    // A copy stays in registers for the whole run. The extra accumulator takes ignored labels.
    Accumulator<L, WithSums>& accumulator = accumulators[min_int64(first, classes)];
    Accumulator<L, WithSums> run{accumulator.maximum};
    do {
      run.add_uniform_block(celsius + start);
      start += kBlockPixels;
    } while (start < count && is_uniform_block(labels + start, first));
    accumulator.maximum = run.maximum;
    if constexpr (WithSums) {
      accumulator.area += run.area;
      accumulator.sum.add_sum(run.sum);
    }
  }
}

template <bool WithSums>
std::vector<Region> scan_frame(const LabeledFrame& frame, int classes) {
  std::vector<Region> regions(classes);
  const int64_t tail_width = frame.width % kBlockPixels, body_width = frame.width - tail_width;
  run_vectorized([&](auto lanes) {
    std::vector<Accumulator<decltype(lanes)::value, WithSums>> accumulators(classes + 1);
    // The end of each row is padded to a block with pixels that have no temperature.
    float last_celsius[kBlockPixels];
    uint8_t last_labels[kBlockPixels] = {};
    std::fill_n(last_celsius, kBlockPixels, NAN);
    for (int64_t row = 0; row < frame.height; ++row) {
      const float* celsius = frame.celsius + row * frame.celsius_stride;
      const uint8_t* labels = frame.labels + row * frame.labels_stride;
      scan_blocks(celsius, labels, body_width, accumulators.data(), classes);
      if (tail_width) {
        std::copy_n(celsius + body_width, tail_width, last_celsius);
        std::copy_n(labels + body_width, tail_width, last_labels);
        scan_blocks(last_celsius, last_labels, kBlockPixels, accumulators.data(), classes);
      }
      for (int label = 0; label < classes; ++label) accumulators[label].end_row(row);
    }
    for (int label = 0; label < classes; ++label)
      regions[label] = accumulators[label].reduce_lanes();
  });
  return regions;
}

// The first pixel of a region that equals its maximum, as row * width + col, or -1.
int64_t find_argmax(const LabeledFrame& frame, int label, const Region& region) {
  for (int64_t row = region.max_row; row < frame.height; ++row) {
    const float* celsius = frame.celsius + row * frame.celsius_stride;
    const uint8_t* labels = frame.labels + row * frame.labels_stride;
    if (!memchr(labels, label, frame.width)) continue;
    for (int64_t col = 0; col < frame.width; ++col) {
      if (celsius[col] == region.max_c && labels[col] == label) return row * frame.width + col;
    }
  }
  return -1;
}

}  // namespace

void region_stats(const LabeledFrame& frame, int classes, const RegionColumns& out) {
  const std::vector<Region> regions = scan_frame<true>(frame, classes);
  for (int label = 0; label < classes; ++label) {
    const Region& region = regions[label];
    const int64_t maximum = region.area ? find_argmax(frame, label, region) : -1;
    const bool is_present = maximum >= 0;
    out.max_c[label] = is_present ? region.max_c : NAN;
    out.row[label] = is_present ? maximum / frame.width : -1;
    out.col[label] = is_present ? maximum % frame.width : -1;
    out.mean_c[label] = is_present ? region.sum_c / region.area : NAN;
    out.area[label] = region.area;
  }
}

void region_max(Queue queue, Maps maps, Address celsius, Address labels, Address out) {
  const int threads = choose_thread_count(queue.threads, maps.images * maps.pixels());
  parallel_for(maps.images, threads, [&](int64_t image) {
    const int64_t start = image * maps.pixels();
    // The argmax is not returned, so the frame can be one long row.
    const LabeledFrame frame{
        celsius.as<float>() + start, labels.as<uint8_t>() + start, 1, maps.pixels(), 0, 0};
    const std::vector<Region> regions = scan_frame<false>(frame, maps.channels);
    for (int label = 0; label < maps.channels; ++label) {
      const Region& region = regions[label];
      // Minus infinity is what an empty region leaves, but a pixel could hold it too.
      const bool is_present = region.max_c > -INFINITY || find_argmax(frame, label, region) >= 0;
      out.as<float>()[image * maps.channels + label] = is_present ? region.max_c : NAN;
    }
  });
}

}  // namespace mastiframe
