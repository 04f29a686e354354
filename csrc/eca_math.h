// Efficient channel attention on one image's channel vectors, for the CPU and CUDA kernels.
#pragma once

#include "scalars.h"

namespace mastiframe {

// The zero-padded 1-D kernel that runs across channels.
template <class W>
struct ChannelKernel {
  const W* weight;
  int taps;
  int64_t channels;

  HOST_DEVICE W get_padded(const W* values, int64_t channel) const {
    return channel >= 0 && channel < channels ? values[channel] : W(0);
  }

  // The channel mean that one tap sees from one channel.
  HOST_DEVICE W get_tap_input(const W* means, int64_t channel, int tap) const {
    return get_padded(means, channel + tap - taps / 2);
  }

  HOST_DEVICE W compute_gate(const W* means, int64_t channel) const {
    W logit = 0;
    for (int tap = 0; tap < taps; ++tap) logit += weight[tap] * get_tap_input(means, channel, tap);
    return W(1) / (W(1) + std::exp(-logit));
  }

  HOST_DEVICE W compute_mean_gradient(const W* logit_gradients, int64_t channel) const {
    W sum = 0;
    for (int tap = 0; tap < taps; ++tap) {
      sum += weight[tap] * get_padded(logit_gradients, channel - tap + taps / 2);
    }
    return sum;
  }
};

// A gate's own gradient is the sum of grad * x over its channel.
template <class W>
HOST_DEVICE W compute_logit_gradient(W gate_gradient, W gate) {
  return gate_gradient * gate * (W(1) - gate);
}

}  // namespace mastiframe
