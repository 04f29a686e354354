// Threads and instruction sets for the CPU kernels.
#pragma once

#include <functional>

#include "scalars.h"

// MASTIFRAME_STANDARD_CXX selects, under any compiler, the code that MSVC compiles.
#if defined(__GNUC__) && !defined(MASTIFRAME_STANDARD_CXX)
#define MASTIFRAME_VECTORS
// GCC on Windows does not align the stack for AVX registers.
#if defined(__x86_64__) && !defined(_WIN32)
#define MASTIFRAME_AVX2
#endif
#endif

namespace mastiframe {

// Runs task(0) to task(count - 1) on up to `threads` threads, and rethrows the first exception.
void parallel_for(int64_t count, int threads, const std::function<void(int64_t)>& task);

// One thread when waking the others would cost more than they save.
inline int choose_thread_count(int threads, int64_t elements) {
  return elements < 65536 ? 1 : threads;
}

// Page faults cost more than the arithmetic that fills a large new tensor; this asks for fewer.
void request_huge_pages(void* memory, int64_t bytes);

bool is_avx2_enabled();
// Has no effect on a processor that lacks AVX2.
void enable_avx2(bool enabled);

template <int Count>
using Lanes = std::integral_constant<int, Count>;

#ifdef MASTIFRAME_AVX2
template <class Body>
__attribute__((target("avx2,fma"), flatten)) void run_with_avx2(Body& body) {
  body(Lanes<8>{});
}
#endif

// Compiles body, and all that it calls, once for each instruction set, and runs the best.
// body is given the number of floats in a register.
template <class Body>
void run_vectorized(Body body) {
#ifdef MASTIFRAME_AVX2
  if (is_avx2_enabled()) return run_with_avx2(body);
#endif
#ifdef MASTIFRAME_VECTORS
  body(Lanes<4>{});
#else
  body(Lanes<1>{});
#endif
}

}  // namespace mastiframe
