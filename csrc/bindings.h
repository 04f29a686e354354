// Python's view of operators.h: addresses are integers and the small structs are tuples.
#pragma once

#include <pybind11/pybind11.h>

#include <tuple>

#include "operators.h"

namespace pybind11::detail {

template <>
struct type_caster<mastiframe::Address> {
  PYBIND11_TYPE_CASTER(mastiframe::Address, const_name("int"));

  bool load(handle source, bool) {
    if (!PyLong_Check(source.ptr())) return false;
    value.pointer = PyLong_AsVoidPtr(source.ptr());
    if (PyErr_Occurred()) throw error_already_set();
    return true;
  }
};

template <class Struct, class... Fields>
struct struct_from_tuple {
  PYBIND11_TYPE_CASTER(Struct, const_name("tuple"));

  bool load(handle source, bool convert) {
    make_caster<std::tuple<Fields...>> fields;
    if (!fields.load(source, convert)) return false;
    value = std::apply([](Fields... field) { return Struct{field...}; },
                       cast_op<std::tuple<Fields...>>(std::move(fields)));
    return true;
  }
};

template <>
struct type_caster<mastiframe::Dtype> {
  PYBIND11_TYPE_CASTER(mastiframe::Dtype, const_name("int"));

  bool load(handle source, bool) {
    value = mastiframe::Dtype(source.cast<int>());
    return true;
  }
};

template <>
struct type_caster<mastiframe::Maps> : struct_from_tuple<mastiframe::Maps, mastiframe::Dtype,
                                                         int64_t, int64_t, int64_t, int64_t, bool> {
};

template <>
struct type_caster<mastiframe::Truth>
    : struct_from_tuple<mastiframe::Truth, mastiframe::Address, bool, mastiframe::Address> {};

template <>
struct type_caster<mastiframe::Queue>
    : struct_from_tuple<mastiframe::Queue, int, int, mastiframe::Address, mastiframe::Address> {};

}  // namespace pybind11::detail

namespace mastiframe {

using WithoutGil = pybind11::call_guard<pybind11::gil_scoped_release>;

inline void bind_shared_operators(pybind11::module_& module) {
  module.def("eca_forward", &eca_forward, WithoutGil());
  module.def("eca_backward", &eca_backward, WithoutGil());
  module.def("centroid_forward", &centroid_forward, WithoutGil());
  module.def("centroid_backward", &centroid_backward, WithoutGil());
  module.def("lovasz_forward", &lovasz_forward, WithoutGil());
  module.def("region_max", &region_max, WithoutGil());
}

}  // namespace mastiframe
