// The centroid loss of one class map, for the CPU and CUDA kernels.
#pragma once

#include "operators.h"

namespace mastiframe {

// A weight and its first moments, in pixel coordinates.
template <class W>
struct Moments {
  W mass, x, y;

  template <class Other>
  HOST_DEVICE void add(const Moments<Other>& other) {
    mass += other.mass;
    x += other.x;
    y += other.y;
  }
};

template <class W>
struct MapMoments {
  Moments<W> predicted, truth;

  template <class Other>
  HOST_DEVICE void add(const MapMoments<Other>& other) {
    predicted.add(other.predicted);
    truth.add(other.truth);
  }
};

// The loss's gradient over a class map is a plane through the predicted centroid.
template <class W>
struct Slope {
  W center_x, center_y, slope_x, slope_y;

  HOST_DEVICE W evaluate_at(W x, W y) const {
    return (x - center_x) * slope_x + (y - center_y) * slope_y;
  }
  HOST_DEVICE Slope scale_by(W factor) const {
    return {center_x, center_y, slope_x * factor, slope_y * factor};
  }
};

// Whether a class map can have a term at all; it has one if its class is also present.
HOST_DEVICE bool is_scored(const Maps& maps, const Truth& truth, int64_t image, int64_t channel) {
  return channel > 0 && truth.is_labeled(image, channel, maps.channels);
}

// The loss's terms: a distance between centroids for each class map whose class is present.
struct Terms {
  double total, count;

  // Returns the slope of the map's own distance, which get_term_weight() scales into the loss's.
  template <class W>
  HOST_DEVICE Slope<W> add(const Maps& maps, const MapMoments<double>& sums, double epsilon) {
    if (sums.truth.mass == 0) return {};
    const double unit_x = 1.0 / max_int64(maps.width - 1, 1);
    const double unit_y = 1.0 / max_int64(maps.height - 1, 1);
    const double mass = sums.predicted.mass + epsilon;
    const double x = sums.predicted.x / mass, y = sums.predicted.y / mass;
    const double dx = (x - sums.truth.x / sums.truth.mass) * unit_x;
    const double dy = (y - sums.truth.y / sums.truth.mass) * unit_y;
    const double distance = std::sqrt(dx * dx + dy * dy + epsilon);
    total += distance;
    count += 1;
    return {W(x), W(y), W(dx * unit_x / (distance * mass)), W(dy * unit_y / (distance * mass))};
  }

  HOST_DEVICE double get_term_weight() const { return count > 0 ? 1 / count : 0; }
  HOST_DEVICE double compute_mean() const { return total * get_term_weight(); }
};

}  // namespace mastiframe
