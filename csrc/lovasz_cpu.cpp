// Lovász-Softmax, with a radix sort. The gradient falls out of the forward pass.
#include <algorithm>
#include <memory>
#include <numeric>
#include <vector>

#include "cpu_runtime.h"
#include "lovasz_math.h"
#include "operators.h"

namespace mastiframe {
namespace {

template <class W>
struct PixelError {
  using Key = SortKey<W>;

  // Errors are not negative, so their inverted bits sort from the largest error down.
  Key key;
  // The pixel's offset in the gradient, doubled, plus one if the pixel belongs to the class.
  uint32_t tag;

  W get_error() const { return bit_cast<W>(Key(~key)); }
};

// Stable, so that ties keep pixel order as they do in the reference. Returns the sorted buffer.
template <class Item>
Item* radix_sort(Item* items, Item* scratch, int64_t count) {
  constexpr int kBits = 11, kBuckets = 1 << kBits;
  constexpr int kPasses = (sizeof(Item::key) * 8 + kBits - 1) / kBits;
  const auto get_digit = [](const Item& item, int pass) {
    return (item.key >> (pass * kBits)) & (kBuckets - 1);
  };
  std::vector<uint32_t> counts(kPasses * kBuckets);
  for (int64_t i = 0; i < count; ++i) {
    const Item item = items[i];
    for (int pass = 0; pass < kPasses; ++pass) ++counts[pass * kBuckets + get_digit(item, pass)];
  }
  for (int pass = 0; pass < kPasses; ++pass) {
    uint32_t* next = &counts[pass * kBuckets];
    if (next[get_digit(items[0], pass)] == count) continue;
    std::exclusive_scan(next, next + kBuckets, next, 0u);
    const auto scatter = [&](auto... group) {
      // Loading several items before storing any is faster, where loads wait for earlier stores.
      const uint32_t indices[] = {next[get_digit(group, pass)]++...};
      const uint32_t* index = indices;
      ((scratch[*index++] = group), ...);
    };
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) scatter(items[i], items[i + 1], items[i + 2], items[i + 3]);
    for (; i < count; ++i) scatter(items[i]);
    std::swap(items, scratch);
  }
  return items;
}

// How many pixels each class has, in the images that label it.
std::vector<int64_t> count_class_areas(const Maps maps, const Truth truth) {
  std::vector<int64_t> areas(maps.channels);
  for (int64_t image = 0; image < maps.images; ++image) {
    const int64_t end = (image + 1) * maps.pixels();
    for (int64_t start = image * maps.pixels(), stop; start < end; start = stop) {
      const int label = truth.get_label(start, maps.channels);
      for (stop = start + 1; stop < end && truth.get_label(stop, maps.channels) == label;) ++stop;
      if (label != kIgnored && truth.is_labeled(image, label, maps.channels)) {
        areas[label] += stop - start;
      }
    }
  }
  return areas;
}

// Lists one class's errors, and leaves in slopes the derivative of each: its sign, or zero.
template <class T, class W>
int64_t gather_errors(const Maps maps, const T* probabilities, const Truth truth, int channel,
                      PixelError<W>* errors, W* slopes) {
  using Key = typename PixelError<W>::Key;
  const int64_t pixels = maps.pixels(), stride = maps.pixel_stride();
  int64_t count = 0;
  for (int64_t image = 0; image < maps.images; ++image) {
    const T* map = probabilities + maps.get_offset(image, channel, 0);
    const int64_t first = (image * maps.channels + channel) * pixels;
    std::fill_n(slopes + first, pixels, W(0));
    if (!errors || !truth.is_labeled(image, channel, maps.channels)) continue;
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const int label = truth.get_label(image * pixels + pixel, maps.channels);
      if (label == kIgnored) continue;
      const bool inside = label == channel;
      const W excess = load(map[pixel * stride]) - W(inside);
      slopes[first + pixel] = W((excess > 0) - (excess < 0));
      errors[count++] = {Key(~bit_cast<Key>(std::abs(excess))),
                         uint32_t(2 * (first + pixel) + inside)};
    }
  }
  return count;
}

// Weighs each error by how much one more misclassified pixel lowers the IoU.
template <class W>
double weigh_errors(const PixelError<W>* sorted, int64_t count, int64_t area, double class_weight,
                    W* slopes) {
  double loss = 0;
  JaccardState state{area, area};
  for (int64_t rank = 0; rank < count; ++rank) {
    const PixelError<W> pixel = sorted[rank];
    const double weight = class_weight * state.add_error(pixel.tag & 1);
    loss += weight * pixel.get_error();
    slopes[pixel.tag / 2] *= W(weight);
  }
  return loss;
}

}  // namespace

void lovasz_forward(Queue queue, Maps maps, Address probabilities, Truth truth, Address loss,
                    Address slopes) {
  dispatch_dtype(maps.dtype, [&](auto element) {
    using T = decltype(element);
    using W = Wide<T>;
    const std::vector<int64_t> areas = count_class_areas(maps, truth);
    const int64_t present = maps.channels - std::count(areas.begin(), areas.end(), 0);
    const int64_t capacity = maps.images * maps.pixels();
    std::vector<double> terms(maps.channels);
    const int threads = choose_thread_count(queue.threads, 8 * maps.size());
    parallel_for(maps.channels, threads, [&](int64_t channel) {
      std::unique_ptr<PixelError<W>[]> errors;
      if (areas[channel]) {
        errors.reset(new PixelError<W>[2 * capacity]);
        request_huge_pages(errors.get(), 2 * capacity * sizeof(PixelError<W>));
      }
      const int64_t count =
          gather_errors(maps, probabilities.as<T>(), truth, channel, errors.get(), slopes.as<W>());
      if (!count) return;
      const auto* sorted = radix_sort(errors.get(), errors.get() + capacity, count);
      terms[channel] = weigh_errors(sorted, count, areas[channel], 1.0 / present, slopes.as<W>());
    });
    *loss.as<W>() = std::accumulate(terms.begin(), terms.end(), 0.0);
  });
}

}  // namespace mastiframe
