// A stable radix sort of key-value pairs on a bit range: CUB's, or std::stable_sort in emulation.
#pragma once

#include "cuda_launch.h"

#ifdef __CUDACC__
#include <cub/device/device_radix_sort.cuh>
#else
#include <algorithm>
#endif

namespace mastiframe {

struct BitRange {
  int begin, end;
};

// With a null workspace, this only sets workspace_bytes to the size that the sort needs.
template <class Key, class Value>
void sort_pairs([[maybe_unused]] const Queue& queue, void* workspace, size_t& workspace_bytes,
                const Key* keys, Key* sorted_keys, const Value* values, Value* sorted_values,
                int count, BitRange bits) {
#ifdef __CUDACC__
  check_cuda(cub::DeviceRadixSort::SortPairs(workspace, workspace_bytes, keys, sorted_keys, values,
                                             sorted_values, count, bits.begin, bits.end,
                                             static_cast<cudaStream_t>(queue.stream.pointer)));
#else
  if (!workspace) {
    workspace_bytes = count * sizeof(int);
    return;
  }
  int* order = static_cast<int*>(workspace);
  for (int i = 0; i < count; ++i) order[i] = i;
  const auto get_digits = [&](int i) {
    return Key(keys[i] << (8 * sizeof(Key) - bits.end)) >>
           (8 * sizeof(Key) - bits.end + bits.begin);
  };
  std::stable_sort(order, order + count,
                   [&](int a, int b) { return get_digits(a) < get_digits(b); });
  for (int i = 0; i < count; ++i) {
    sorted_keys[i] = keys[order[i]];
    sorted_values[i] = values[order[i]];
  }
#endif
}

}  // namespace mastiframe
