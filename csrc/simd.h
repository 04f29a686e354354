// SIMD registers as types. Without GCC's vector extensions, as under MSVC, they have one lane.
#pragma once

#include "cpu_runtime.h"

namespace mastiframe {

template <class T, class Register>
T get_lane(const Register& values, int lane) {
  T value;
  memcpy(&value, reinterpret_cast<const char*>(&values) + lane * sizeof(T), sizeof(T));
  return value;
}

#ifdef MASTIFRAME_VECTORS
template <class T, int Count>
struct VectorOf {
  typedef T type __attribute__((vector_size(Count * sizeof(T))));
};
template <class T, int Count>
using Vector = typename VectorOf<T, Count>::type;

// Per-lane sums of floats, in double precision.
template <int Count>
struct WideSum {
  Vector<double, Count / 2> low{}, high{};

  void add_floats(const Vector<float, Count>& values) {
    const auto wide = __builtin_convertvector(values, Vector<double, Count>);
    WideSum halves;
    memcpy(static_cast<void*>(&halves), &wide, sizeof wide);
    add_sum(halves);
  }
  void add_sum(const WideSum& other) {
    low += other.low;
    high += other.high;
  }
  double reduce_lanes() const {
    double total = 0;
    for (int lane = 0; lane < Count / 2; ++lane) total += low[lane] + high[lane];
    return total;
  }
};
#else
template <class T, int Count>
using Vector = T;

template <int Count>
struct WideSum {
  double total = 0;

  void add_floats(float value) { total += value; }
  void add_sum(const WideSum& other) { total += other.total; }
  double reduce_lanes() const { return total; }
};
#endif

}  // namespace mastiframe
