#include "cpu_runtime.h"

#if defined(__linux__) && !defined(MASTIFRAME_STANDARD_CXX)
#include <dlfcn.h>
#include <sys/mman.h>
#endif

#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

namespace mastiframe {
namespace {

struct Job {
  int64_t count;
  const std::function<void(int64_t)>& task;
  std::atomic<int64_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};
};

void run_job(void* shared) {
  Job& job = *static_cast<Job*>(shared);
  try {
    for (int64_t index; (index = job.next++) < job.count;) job.task(index);
  } catch (...) {
    if (!job.failed.exchange(true)) job.error = std::current_exception();
  }
}

using OpenMpParallel = void (*)(void (*)(void*), void*, unsigned, unsigned);

// New threads would compete with torch's, which spin between operators, so reuse its
// pool. Linking to OpenMP instead would decide which copy of the runtime torch gets.
OpenMpParallel find_loaded_openmp() {
#ifdef RTLD_NOLOAD
  void* library = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return library ? reinterpret_cast<OpenMpParallel>(dlsym(library, "GOMP_parallel")) : nullptr;
#else
  return nullptr;
#endif
}

void run_on_new_threads(Job& job, int64_t threads) {
  std::vector<std::thread> workers;
  workers.reserve(threads);
  try {
    while (int64_t(workers.size()) + 1 < threads) workers.emplace_back(run_job, &job);
  } catch (const std::system_error&) {
    // The threads that did start take all the tasks.
  }
  run_job(&job);
  for (std::thread& worker : workers) worker.join();
}

bool has_avx2() {
#ifdef MASTIFRAME_AVX2
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return false;
#endif
}

std::atomic<bool> use_avx2{has_avx2()};

}  // namespace

void parallel_for(int64_t count, int threads, const std::function<void(int64_t)>& task) {
  Job job{count, task};
  if (threads <= 1 || count <= 1) {
    run_job(&job);
  } else {
    static const OpenMpParallel openmp = find_loaded_openmp();
    // Always the whole team: OpenMP ends the threads that a smaller one leaves out.
    if (openmp) openmp(run_job, &job, threads, 0);
    else run_on_new_threads(job, min_int64(threads, count));
  }
  if (job.error) std::rethrow_exception(job.error);
}

void request_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  if (bytes < int64_t(2 * kHugePage)) return;
  const uintptr_t start = reinterpret_cast<uintptr_t>(memory);
  const uintptr_t first = (start + kHugePage - 1) & ~(kHugePage - 1);
  const uintptr_t last = (start + bytes) & ~(kHugePage - 1);
  madvise(reinterpret_cast<void*>(first), last - first, MADV_HUGEPAGE);
#endif
}

bool is_avx2_enabled() { return use_avx2.load(std::memory_order_relaxed); }
void enable_avx2(bool enabled) { use_avx2 = enabled && has_avx2(); }

}  // namespace mastiframe
