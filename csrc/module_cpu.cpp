#include <pybind11/numpy.h>

#include <algorithm>

#include "bindings.h"
#include "cpu_runtime.h"
#include "region_stats.h"

namespace py = pybind11;

namespace mastiframe {
namespace {

// A crop or a flipped view is read in place; only scattered or misaligned pixels are copied.
template <class T>
py::array ensure_dense_rows(const py::array& frame) {
  constexpr py::ssize_t size = sizeof(T);
  const bool aligned = reinterpret_cast<uintptr_t>(frame.data()) % size == 0;
  if (aligned && frame.strides(1) == size && frame.strides(0) % size == 0) return frame;
  return frame.attr("copy")();
}

py::tuple compute_array_stats(py::array celsius, py::array labels, int classes) {
  celsius = ensure_dense_rows<float>(celsius);
  labels = ensure_dense_rows<uint8_t>(labels);
  const LabeledFrame frame{static_cast<const float*>(celsius.data()),
                           static_cast<const uint8_t*>(labels.data()),
                           celsius.shape(0),
                           celsius.shape(1),
                           celsius.strides(0) / py::ssize_t(sizeof(float)),
                           labels.strides(0)};
  py::array_t<float> max_c(classes);
  py::array_t<double> mean_c(classes);
  py::array_t<int64_t> row(classes), col(classes), area(classes);
  const RegionColumns out{max_c.mutable_data(), row.mutable_data(), col.mutable_data(),
                          mean_c.mutable_data(), area.mutable_data()};
  {
    py::gil_scoped_release released;
    region_stats(frame, classes, out);
  }
  return py::make_tuple(max_c, row, col, mean_c, area);
}

template <class T>
using Dense = py::array_t<T, py::array::c_style | py::detail::npy_api::NPY_ARRAY_ALIGNED_>;

Dense<float> compute_array_maxima(const Dense<float>& celsius, const Dense<uint8_t>& labels,
                                  int classes) {
  const Maps maps{Dtype::float32,   celsius.shape(0), classes,
                  celsius.shape(1), celsius.shape(2), false};
  Dense<float> out({maps.images, maps.channels});
  float* maxima = out.mutable_data();
  std::fill_n(maxima, out.size(), NAN);
  if (maps.size()) {
    py::gil_scoped_release released;
    region_max({1, 0, {}, {}}, maps, {const_cast<float*>(celsius.data())},
               {const_cast<uint8_t*>(labels.data())}, {maxima});
  }
  return out;
}

}  // namespace
}  // namespace mastiframe

PYBIND11_MODULE(_cpu, module) {
  using namespace mastiframe;
  bind_shared_operators(module);
  module.def("region_stats", &compute_array_stats);
  module.def("compute_array_maxima", &compute_array_maxima);
  module.def("is_avx2_enabled", &is_avx2_enabled);
  module.def("enable_avx2", &enable_avx2);
}
