#pragma once

#include <cstdint>

namespace mastiframe {

// Pixels are adjacent within a row; the strides, in elements, lead from one row to the next.
struct LabeledFrame {
  const float* celsius;
  const uint8_t* labels;
  int64_t height, width, celsius_stride, labels_stride;
};

// One entry for each class.
struct RegionColumns {
  float* max_c;
  int64_t* row;
  int64_t* col;
  double* mean_c;
  int64_t* area;
};

void region_stats(const LabeledFrame& frame, int classes, const RegionColumns& out);

}  // namespace mastiframe
