// Lovász-Softmax. All classes are sorted together, by error and then stably by class, so that the
// number of launches does not depend on the class count. No step synchronizes with the host.
#include "cuda_sort.h"
#include "lovasz_math.h"

namespace mastiframe {
namespace {

constexpr int kRanksPerThread = 4;

HOST_DEVICE int count_bits(int64_t value) {
  int bits = 0;
  while (value >> bits) ++bits;
  return bits;
}

// A tag holds, from the highest bits down: the class, the pixel's index in the batch, and whether
// the pixel belongs to the class. mastiframe.ops limits the batch size so that it fits 32 bits.
struct Layout {
  int64_t pixel_count, chunk_count;  // For each class.
  BitRange class_bits;

  explicit Layout(const Maps& maps)
      : pixel_count(maps.images * maps.pixels()),
        chunk_count(ceil_div(pixel_count, kRanksPerThread * kBlock)) {
    const int begin = count_bits(pixel_count - 1) + 1;
    class_bits = {begin, begin + int(max_int64(count_bits(maps.channels - 1), 1))};
  }
};

// A key is the signed error with its magnitude bits inverted, so that large errors sort first.
template <class Key>
constexpr Key kMagnitudeMask = Key(-1) >> 1;

// A thread for each pixel. A pixel that does not count gets error 0, where it changes nothing.
template <class T, class Key>
__global__ void gather_errors(Maps maps, Layout layout, const T* probabilities, Truth truth,
                              Key* keys, uint32_t* tags) {
  using W = Wide<T>;
  const int64_t index = int64_t(blockIdx.x) * kBlock + threadIdx.x;
  if (index >= layout.pixel_count) return;
  const int64_t image = index / maps.pixels(), pixel = index - image * maps.pixels();
  const int label = truth.get_label(index, maps.channels);
  for (int channel = 0; channel < maps.channels; ++channel) {
    const bool is_counted = label != kIgnored && truth.is_labeled(image, channel, maps.channels);
    const bool is_member = is_counted && label == channel;
    const W probability = load(probabilities[maps.get_offset(image, channel, pixel)]);
    const W error = is_counted ? probability - W(is_member) : W(0);
    const int64_t item = channel * layout.pixel_count + index;
    keys[item] = bit_cast<Key>(error) ^ kMagnitudeMask<Key>;
    tags[item] = uint32_t(channel) << layout.class_bits.begin | uint32_t(index) << 1 | is_member;
  }
}

// One thread's consecutive ranks within one class. There is a block for each chunk of each class.
struct Ranks {
  int64_t channel, begin, count, first_item;

  __device__ explicit Ranks(const Layout& layout) {
    channel = blockIdx.x / layout.chunk_count;
    begin = (blockIdx.x % layout.chunk_count * kBlock + threadIdx.x) * kRanksPerThread;
    count = min_int64(layout.pixel_count - begin, kRanksPerThread);
    first_item = channel * layout.pixel_count + begin;
  }

  __device__ int count_members(const uint32_t* tags) const {
    int member_count = 0;
    for (int i = 0; i < count; ++i) member_count += tags[first_item + i] & 1;
    return member_count;
  }
};

__global__ void count_chunk_members(Layout layout, const uint32_t* tags, int* member_counts) {
  const int total = block_sum(Ranks(layout).count_members(tags));
  if (threadIdx.x == 0) member_counts[blockIdx.x] = total;
}

// A block for each class: replaces each chunk's count with the sum of those before it.
__global__ void scan_member_counts(Layout layout, int* member_counts, int* areas) {
  int* counts = member_counts + blockIdx.x * layout.chunk_count;
  int area = 0;
  for (int64_t first = 0; first < layout.chunk_count; first += kBlock) {
    const int64_t chunk = first + threadIdx.x;
    const Scan scan = block_scan(chunk < layout.chunk_count ? counts[chunk] : 0);
    if (chunk < layout.chunk_count) counts[chunk] = area + scan.prefix;
    area += scan.total;
  }
  if (threadIdx.x == 0) areas[blockIdx.x] = area;
}

template <class W>
__global__ void weigh_errors(Maps maps, Layout layout, const SortKey<W>* keys, const uint32_t* tags,
                             const int* member_offsets, const int* areas, W* slopes,
                             double* partial_losses) {
  const Ranks ranks(layout);
  const int64_t members_before =
      member_offsets[blockIdx.x] + block_scan(ranks.count_members(tags)).prefix;
  int present_count = 0;
  for (int channel = 0; channel < maps.channels; ++channel) present_count += areas[channel] > 0;
  const int64_t area = areas[ranks.channel];
  const double class_weight = 1.0 / max_int64(present_count, 1);
  const uint32_t index_mask = (1u << layout.class_bits.begin) - 1, pixels = maps.pixels();
  JaccardState state{area - members_before, area + ranks.begin - members_before};
  double loss = 0;
  for (int i = 0; i < ranks.count; ++i) {
    const uint32_t tag = tags[ranks.first_item + i], index = (tag & index_mask) >> 1;
    const W error =
        bit_cast<W>(SortKey<W>(keys[ranks.first_item + i] ^ kMagnitudeMask<SortKey<W>>));
    const double weight = area ? class_weight * state.add_error(tag & 1) : 0;
    if (area) loss += weight * std::abs(error);
    const int64_t map = index / pixels * maps.channels + ranks.channel;
    slopes[map * pixels + index % pixels] = W((error > 0) - (error < 0)) * W(weight);
  }
  loss = block_sum(loss);
  if (threadIdx.x == 0) partial_losses[blockIdx.x] = loss;
}

// One block.
template <class W>
__global__ void sum_losses(const double* partial_losses, int64_t count, W* loss) {
  double sum = 0;
  for (int64_t i = threadIdx.x; i < count; i += kBlock) sum += partial_losses[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) *loss = sum;
}

// The buffers within Queue::scratch. With a null base, only total_bytes is meaningful.
template <class Key>
struct Buffers {
  static constexpr BitRange kErrorBits{0, 8 * sizeof(Key) - 1};
  size_t total_bytes = 0, workspace_bytes = 0;
  Key *keys = nullptr, *alternate_keys = nullptr;
  uint32_t *tags = nullptr, *alternate_tags = nullptr;
  int *member_counts, *areas;
  double* partial_losses;
  char* workspace;

  Buffers(const Maps& maps, const Layout& layout, void* base) {
    const int count = maps.size();
    size_t class_sort_bytes = 0;
    sort_pairs({}, nullptr, workspace_bytes, keys, keys, tags, tags, count, kErrorBits);
    sort_pairs({}, nullptr, class_sort_bytes, tags, tags, keys, keys, count, layout.class_bits);
    workspace_bytes = max_int64(workspace_bytes, class_sort_bytes);
    const auto allocate = [&](auto*& pointer, int64_t size) {
      using Pointer = std::remove_reference_t<decltype(pointer)>;
      pointer = reinterpret_cast<Pointer>(reinterpret_cast<uintptr_t>(base) + total_bytes);
      total_bytes += ceil_div(size * sizeof *pointer, 256) * 256;
    };
    allocate(keys, count);
    allocate(alternate_keys, count);
    allocate(tags, count);
    allocate(alternate_tags, count);
    allocate(member_counts, maps.channels * layout.chunk_count);
    allocate(partial_losses, maps.channels * layout.chunk_count);
    allocate(areas, maps.channels);
    allocate(workspace, workspace_bytes);
  }
};

}  // namespace

int64_t get_lovasz_scratch_bytes(const Maps& maps) {
  const Layout layout(maps);
  if (maps.dtype == Dtype::float64) return Buffers<uint64_t>(maps, layout, nullptr).total_bytes;
  return Buffers<uint32_t>(maps, layout, nullptr).total_bytes;
}

void lovasz_forward(Queue queue, Maps maps, Address probabilities, Truth truth, Address loss,
                    Address slopes) {
  dispatch_dtype(maps.dtype, [&](auto element) {
    using T = decltype(element);
    using W = Wide<T>;
    using Key = SortKey<W>;
    const Layout layout(maps);
    Buffers<Key> b(maps, layout, queue.scratch.pointer);
    const int64_t blocks = maps.channels * layout.chunk_count;
    launch_kernel(queue, gather_errors<T, Key>, ceil_div(layout.pixel_count, kBlock), maps, layout,
                  probabilities.as<T>(), truth, b.keys, b.tags);
    sort_pairs(queue, b.workspace, b.workspace_bytes, b.keys, b.alternate_keys, b.tags,
               b.alternate_tags, maps.size(), Buffers<Key>::kErrorBits);
    sort_pairs(queue, b.workspace, b.workspace_bytes, b.alternate_tags, b.tags, b.alternate_keys,
               b.keys, maps.size(), layout.class_bits);
    launch_kernel(queue, count_chunk_members, blocks, layout, b.tags, b.member_counts);
    launch_kernel(queue, scan_member_counts, maps.channels, layout, b.member_counts, b.areas);
    launch_kernel(queue, weigh_errors<W>, blocks, maps, layout, b.keys, b.tags, b.member_counts,
                  b.areas, slopes.as<W>(), b.partial_losses);
    launch_kernel(queue, sum_losses<W>, 1, b.partial_losses, blocks, loss.as<W>());
  });
}

}  // namespace mastiframe
