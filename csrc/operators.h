// The operators that each back end implements. Nothing here is checked: mastiframe.ops owns
// shapes, types, devices and layout, allocates all memory, and never passes an empty batch.
#pragma once

#include "scalars.h"

namespace mastiframe {

struct Address {
  void* pointer;

  template <class T>
  HOST_DEVICE T* as() const {
    return static_cast<T*>(pointer);
  }
};

// A dense NCHW or NHWC batch.
struct Maps {
  Dtype dtype;
  int64_t images, channels, height, width;
  bool channels_last;

  HOST_DEVICE int64_t pixels() const { return height * width; }
  HOST_DEVICE int64_t image_size() const { return channels * pixels(); }
  HOST_DEVICE int64_t size() const { return images * image_size(); }
  HOST_DEVICE int64_t pixel_stride() const { return channels_last ? channels : 1; }
  HOST_DEVICE int64_t get_offset(int64_t image, int64_t channel, int64_t pixel) const {
    return image * image_size() + channel * (channels_last ? 1 : pixels()) + pixel * pixel_stride();
  }
};

constexpr int kIgnored = -1;

// The class of each pixel, and which classes each image's data set labels (null: all of them).
struct Truth {
  Address target;
  bool is_int64;
  Address labeled;

  HOST_DEVICE int get_label(int64_t index, int64_t classes) const {
    const uint64_t value = is_int64 ? target.as<uint64_t>()[index] : target.as<uint8_t>()[index];
    return value < uint64_t(classes) ? int(value) : kIgnored;
  }
  HOST_DEVICE bool is_labeled(int64_t image, int64_t channel, int64_t classes) const {
    return !labeled.pointer || labeled.as<uint8_t>()[image * classes + channel];
  }
};

// Where to run: on some CPU threads, or on a CUDA stream with some scratch memory.
struct Queue {
  int threads;
  int device;
  Address stream, scratch;
};

// x, out, grad and grad_x have the type and layout of maps; all other numbers are Wide.
// pooled is 2 x N x C: the channel means, then the gates.
void eca_forward(Queue queue, Maps maps, Address x, Address weight, int taps, Address out,
                 Address pooled);
void eca_backward(Queue queue, Maps maps, Address grad, Address x, Address weight, int taps,
                  Address pooled, Address grad_x, Address grad_weight);

// slopes is N x C x 4: one Slope of centroid_math.h for each class map.
void centroid_forward(Queue queue, Maps maps, Address probabilities, Truth truth, double epsilon,
                      Address loss, Address slopes);
void centroid_backward(Queue queue, Maps maps, Address grad_loss, Truth truth, Address slopes,
                       Address grad);

// maps.channels counts the classes; celsius is float32 and labels uint8, both N x H x W.
void region_max(Queue queue, Maps maps, Address celsius, Address labels, Address out);

// slopes, the loss's gradient, is Wide and NCHW whatever the layout of maps.
void lovasz_forward(Queue queue, Maps maps, Address probabilities, Truth truth, Address loss,
                    Address slopes);

// CUDA only: how much device memory each operator needs in Queue::scratch.
int64_t get_eca_scratch_bytes(const Maps& maps);
int64_t get_centroid_scratch_bytes(const Maps& maps);
int64_t get_lovasz_scratch_bytes(const Maps& maps);
int64_t get_region_scratch_bytes(const Maps& maps);

}  // namespace mastiframe
