// The Lovász extension of the IoU loss, for the CPU and CUDA kernels.
#pragma once

#include "scalars.h"

namespace mastiframe {

// An unsigned integer of the size of the floating-point type W.
template <class W>
using SortKey = std::conditional_t<sizeof(W) == 4, uint32_t, uint64_t>;

// One class's intersection and union, as its pixels turn wrong from the largest error down.
struct JaccardState {
  int64_t intersection, union_size;

  // Turns one more pixel wrong, and returns the decrease in IoU. The closed form avoids
  // subtracting two nearly equal ratios.
  HOST_DEVICE double add_error(int64_t is_member) {
    const int64_t next_union = union_size + 1 - is_member;
    const int64_t numerator = intersection * next_union - (intersection - is_member) * union_size;
    const double decrease = double(numerator) / double(union_size * next_union);
    intersection -= is_member;
    union_size = next_union;
    return decrease;
  }
};

}  // namespace mastiframe
