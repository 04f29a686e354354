// Runs CUDA kernels on the CPU, to test them where there is no GPU.
//
// Each thread is a fiber. One warp at a time runs as far as the block's next barrier, which is the
// most skew that real hardware allows; a missing barrier shows in one warp order or the other.
#pragma once

#include <ucontext.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>
#include <vector>

#define __global__
#define __device__
#define SHARED_ARRAY(Type, name, count) \
  static Type name[count];              \
  emulation::poison_shared_memory(name, sizeof name)

struct EmulatedIndex {
  unsigned x;
};
inline EmulatedIndex threadIdx, blockIdx;

namespace emulation {

constexpr int kWarpSize = 32;
constexpr size_t kStackBytes = 64 << 10;

enum class State { at_shuffle, at_barrier, finished };

struct Thread {
  ucontext_t context;
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  State state;
  int shuffles;
  // Two slots, since a lane may write its next value before its partner has read this one.
  uint64_t shuffle_values[2];
};

// Whether blocks, warps and lanes run from the last to the first.
inline bool reversed = false;

inline ucontext_t scheduler;
inline std::vector<Thread> threads;
inline const std::function<void()>* kernel;
inline std::set<void*> poisoned;

inline int64_t get_scheduled_index(int64_t step, int64_t count) {
  return reversed ? count - 1 - step : step;
}

// All ones is NaN in every floating-point type, so reading unwritten memory corrupts the result.
inline void poison_shared_memory(void* memory, size_t bytes) {
  if (poisoned.insert(memory).second) memset(memory, 0xff, bytes);
}

inline void wait_at(State state) {
  Thread& thread = threads[threadIdx.x];
  thread.state = state;
  swapcontext(&thread.context, &scheduler);
}

inline void run_kernel_for_each_block() {
  for (;;) {
    (*kernel)();
    wait_at(State::finished);
  }
}

// Returns where the warp stopped: at a barrier, or finished.
inline State run_warp(int first) {
  for (;;) {
    for (int step = 0; step < kWarpSize; ++step) {
      threadIdx.x = first + get_scheduled_index(step, kWarpSize);
      swapcontext(&scheduler, &threads[threadIdx.x].context);
    }
    const State state = threads[first].state;
    for (int lane = 1; lane < kWarpSize; ++lane) {
      if (threads[first + lane].state == state) continue;
      throw std::runtime_error("emulation: part of a warp missed a shuffle or a barrier");
    }
    if (state != State::at_shuffle) return state;
  }
}

inline void run_block() {
  poisoned.clear();
  for (Thread& thread : threads) thread.shuffles = 0;
  const int warps = threads.size() / kWarpSize;
  for (int finished = 0; finished < warps;) {
    for (int step = 0; step < warps; ++step) {
      finished += run_warp(get_scheduled_index(step, warps) * kWarpSize) == State::finished;
    }
    if (finished > 0 && finished < warps) {
      throw std::runtime_error("emulation: part of a block missed a barrier");
    }
  }
}

inline void start_fiber(Thread& thread) {
  getcontext(&thread.context);
  thread.context.uc_stack = {};
  thread.context.uc_stack.ss_sp = thread.stack.get();
  thread.context.uc_stack.ss_size = kStackBytes;
  makecontext(&thread.context, run_kernel_for_each_block, 0);
}

inline void run_grid(int64_t blocks, int block_size, const std::function<void()>& body) {
  static std::mutex grid_mutex;
  const std::lock_guard lock(grid_mutex);
  kernel = &body;
  threads.resize(block_size);
  for (Thread& thread : threads) start_fiber(thread);
  for (int64_t step = 0; step < blocks; ++step) {
    blockIdx.x = get_scheduled_index(step, blocks);
    run_block();
  }
}

}  // namespace emulation

inline void __syncthreads() { emulation::wait_at(emulation::State::at_barrier); }

// Whole warps only.
template <class T>
T __shfl_xor_sync(unsigned, T value, int lane_mask) {
  static_assert(sizeof value <= sizeof(uint64_t));
  emulation::Thread& thread = emulation::threads[threadIdx.x];
  const int slot = thread.shuffles++ % 2;
  memcpy(&thread.shuffle_values[slot], &value, sizeof value);
  emulation::wait_at(emulation::State::at_shuffle);
  memcpy(&value, &emulation::threads[threadIdx.x ^ lane_mask].shuffle_values[slot], sizeof value);
  return value;
}
