#include "bindings.h"

#ifdef MASTIFRAME_EMULATED
#include "cuda_emulation.h"
#endif

PYBIND11_MODULE(_cuda, module) {
  using namespace mastiframe;
  bind_shared_operators(module);
  module.def("get_eca_scratch_bytes", &get_eca_scratch_bytes);
  module.def("get_centroid_scratch_bytes", &get_centroid_scratch_bytes);
  module.def("get_lovasz_scratch_bytes", &get_lovasz_scratch_bytes);
  module.def("get_region_scratch_bytes", &get_region_scratch_bytes);
#ifdef MASTIFRAME_EMULATED
  module.def("reverse_warp_order", [](bool reversed) { emulation::reversed = reversed; });
#endif
}
