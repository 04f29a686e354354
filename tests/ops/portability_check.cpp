// Runs each CPU kernel on a fixed input and prints the results, to compare builds without Python.
#include <cstdio>
#include <vector>

#include "operators.h"
#include "region_stats.h"

using namespace mastiframe;

int main() {
  const Maps maps{Dtype::float32, 2, 3, 110, 101, false};
  const Queue queue{2, 0, {}, {}};
  std::vector<float> values(maps.size()), out(maps.size()), state(24), weight{0.5f, -1, 0.25f};
  std::vector<uint8_t> labels(maps.images * maps.pixels());
  for (size_t i = 0; i < values.size(); ++i) values[i] = float(i * 7919 % 10007) / 10007;
  for (size_t i = 0; i < labels.size(); ++i) labels[i] = uint8_t(i * i / 200000 % 4);
  const Truth truth{{labels.data()}, false, {}};

  float loss;
  eca_forward(queue, maps, {values.data()}, {weight.data()}, 3, {out.data()}, {state.data()});
  printf("%.9g %.9g\n", out[1], out.back());
  centroid_forward(queue, maps, {values.data()}, truth, 1e-8, {&loss}, {state.data()});
  printf("%.9g\n", loss);
  lovasz_forward(queue, maps, {values.data()}, truth, {&loss}, {out.data()});
  printf("%.9g\n", loss);

  for (size_t i = 0; i < values.size(); i += 13) values[i] = NAN;
  float max_c[3];
  double mean_c[3];
  int64_t row[3], col[3], area[3];
  const LabeledFrame frame{values.data(), labels.data(), 110, 101, 101, 101};
  region_stats(frame, 3, {max_c, row, col, mean_c, area});
  for (int i = 0; i < 3; ++i) {
    printf("%.9g %d %d %.9g %d\n", max_c[i], int(row[i]), int(col[i]), mean_c[i], int(area[i]));
  }
}
