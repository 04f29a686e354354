// Element types, shared by the CPU and CUDA kernels.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <type_traits>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define HOST_DEVICE __host__ __device__ inline
#else
#define HOST_DEVICE inline
#endif

namespace mastiframe {

template <class To, class From>
HOST_DEVICE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// A select with no branch, which compilers vectorize even around floating-point arithmetic.
HOST_DEVICE uint32_t select_bits(bool condition, uint32_t if_true, uint32_t if_false) {
  const uint32_t mask = 0u - condition;
  return (if_true & mask) | (if_false & ~mask);
}

// Both 16-bit types round to nearest even, as torch does.
struct BFloat16 {
  uint16_t bits;

  HOST_DEVICE static uint16_t encode(float value) {
#ifdef __CUDA_ARCH__
    return __bfloat16_as_ushort(__float2bfloat16_rn(value));
#else
    const uint32_t wide = bit_cast<uint32_t>(value);
    return select_bits(value != value, 0x7fc00000u, wide + 0x7fffu + ((wide >> 16) & 1u)) >> 16;
#endif
  }

  HOST_DEVICE static float decode(uint32_t bits) { return bit_cast<float>(bits << 16); }
};

struct Float16 {
  uint16_t bits;

  HOST_DEVICE static uint16_t encode(float value) {
#ifdef __CUDA_ARCH__
    return __half_as_ushort(__float2half_rn(value));
#else
    const uint32_t wide = bit_cast<uint32_t>(value);
    const int32_t size = wide & 0x7fffffffu;
    const uint32_t normal = (size - (112u << 23) + 0xfffu + ((size >> 13) & 1u)) >> 13;
    // Floats just above 0.5 are spaced as half's subnormals are, so the addition rounds for us.
    const uint32_t subnormal = bit_cast<uint32_t>(bit_cast<float>(size) + 0.5f) - (126u << 23);
    const uint32_t finite = select_bits(size < (113 << 23), subnormal, normal);
    const uint32_t special = select_bits(size > 0x7f800000, 0x7e00u, 0x7c00u);
    return select_bits(size < (143 << 23), finite, special) | ((wide >> 16) & 0x8000u);
#endif
  }

  HOST_DEVICE static float decode(uint32_t bits) {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(bits));
#else
    const int32_t size = bits & 0x7fffu;
    const uint32_t normal = (size << 13) + select_bits(size >= 0x7c00, 224u << 23, 112u << 23);
    const uint32_t subnormal = bit_cast<uint32_t>(float(size) * 0x1p-24f);
    return bit_cast<float>(select_bits(size < 0x400, subnormal, normal) | ((bits & 0x8000u) << 16));
#endif
  }
};

// The type in which elements of T are multiplied and summed.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
HOST_DEVICE Wide<T> load(const T& element) {
  if constexpr (std::is_floating_point_v<T>) return element;
  else return T::decode(element.bits);
}

template <class T>
HOST_DEVICE void store(T& element, Wide<T> value) {
  if constexpr (std::is_floating_point_v<T>) element = value;
  else element.bits = T::encode(value);
}

// In the order of FLOAT_TYPES in mastiframe/ops/_tensors.py.
enum class Dtype { float32, float64, bfloat16, float16 };

// Calls body with a value of the element type that dtype names.
template <class Body>
void dispatch_dtype(Dtype dtype, Body body) {
  switch (dtype) {
    case Dtype::float32: return body(float{});
    case Dtype::float64: return body(double{});
    case Dtype::bfloat16: return body(BFloat16{});
    case Dtype::float16: return body(Float16{});
  }
  throw std::invalid_argument("unknown element type");
}

HOST_DEVICE int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
HOST_DEVICE int64_t min_int64(int64_t a, int64_t b) { return a < b ? a : b; }
HOST_DEVICE int64_t max_int64(int64_t a, int64_t b) { return a > b ? a : b; }

}  // namespace mastiframe
