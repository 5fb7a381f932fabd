// What an empty scope costs its thread in C++. The subjects take turns in one process, so that a
// change in the machine's speed affects all of them alike.
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <tracy/Tracy.hpp>
#include <utility>
#include <vector>

#include "profiler.h"

namespace {

constexpr int kRounds = 21;
constexpr int kWarmUpRounds = 2;
constexpr int kFrames = 2000;
constexpr int kScopesPerFrame = 100;
constexpr size_t kSites = 50;
// Long enough for the background threads to finish a round's work.
constexpr useconds_t kPauseUs = 80000;

// Keeps the compiler from leaving out or merging what has no other effect.
inline void use(unsigned long long number) { asm volatile("" : : "r"(number) : "memory"); }

const char* volatile run_time_name = "a_run_time_name";

// Each number gives a call site of its own.
#define SUBJECT(Name, begin, end)                                 \
  struct Name {                                                   \
    template <size_t Number, class Body>                          \
    __attribute__((always_inline)) static void scope(Body body) { \
      begin;                                                      \
      body();                                                     \
      end;                                                        \
    }                                                             \
  }
SUBJECT(Floor, use(__rdtsc() + Number), use(__rdtsc()));
SUBJECT(Block, PERF_BLOCK("block"), );
SUBJECT(Ended, PERF_BLOCK("ended"), PERF_BLOCK_END);
SUBJECT(Named, PERF_BLOCK(run_time_name), );
SUBJECT(Zone, ZoneScopedN("zone"), );

// Each frame is a root with 99 empty children.
template <class Subject>
void regular() {
  for (int frame = 0; frame < kFrames; ++frame) {
    Subject::template scope<0>([] {
      for (int child = 1; child < kScopesPerFrame; ++child) {
        Subject::template scope<1>([&] { use(child); });
      }
    });
  }
}

// A scope in a list where each is followed by its descendants.
struct Call {
  size_t site, children;
};

// Random trees of 50 sites and up to 8 levels, like those of the Rust benchmarks.
const std::vector<Call> trees = [] {
  std::minstd_rand random;
  std::vector<Call> calls;
  std::vector<size_t> open;
  for (int call = 0; call < kFrames * kScopesPerFrame; ++call) {
    if (call % kScopesPerFrame == 0) open.clear();
    while (open.size() == 8 || (open.size() > 1 && random() % 2 == 0)) open.pop_back();
    if (!open.empty()) ++calls[open.back()].children;
    open.push_back(calls.size());
    calls.push_back({random() % kSites, 0});
  }
  return calls;
}();

template <class Subject, size_t... Sites>
void call_next(const Call*& next, std::index_sequence<Sites...> sites) {
  static constexpr void (*functions[])(const Call*&) = {[](const Call*& call) {
    Subject::template scope<Sites>([&] {
      for (size_t left = call++->children; left > 0; --left) {
        call_next<Subject>(call, decltype(sites)());
      }
    });
  }...};
  functions[next->site](next);
}

template <class Subject>
void irregular() {
  for (const Call* next = trees.data(); next != trees.data() + trees.size();) {
    call_next<Subject>(next, std::make_index_sequence<kSites>());
  }
}

struct Row {
  const char* name;
  void (*frames)(), (*floor)();
  std::vector<double> ns = {}, ratios = {}, process_ns = {};
};

// CPU time so far, for each scope of a round.
double ns_per_scope(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec * 1000000000LL + now.tv_nsec) / (kFrames * kScopesPerFrame);
}

double thread_ns(void (*frames)()) {
  const double before = ns_per_scope(CLOCK_THREAD_CPUTIME_ID);
  frames();
  return ns_per_scope(CLOCK_THREAD_CPUTIME_ID) - before;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

}  // namespace

int main() {
  // The log that holds what Tracy sends: each call, in a few bytes.
  setenv("PROFILER_FORMAT", "compact", 1);
  for (int waited = 0; !TracyIsConnected; ++waited) {
    if (waited == 3000) return 1;
    usleep(10000);
  }
  std::vector<Row> rows = {
      {"floor", regular<Floor>, regular<Floor>},
      {"block", regular<Block>, regular<Floor>},
      {"ended", regular<Ended>, regular<Floor>},
      {"named", regular<Named>, regular<Floor>},
      {"tracy", regular<Zone>, regular<Floor>},
      {"tree_block", irregular<Block>, irregular<Floor>},
      {"tree_tracy", irregular<Zone>, irregular<Floor>},
  };
  for (int round = -kWarmUpRounds; round < kRounds; ++round) {
    for (Row& row : rows) {
      const double floor = thread_ns(row.floor), before = ns_per_scope(CLOCK_PROCESS_CPUTIME_ID);
      const double ns = thread_ns(row.frames);
      usleep(kPauseUs);
      if (round < 0) continue;
      row.ns.push_back(ns);
      row.ratios.push_back(ns / floor);
      row.process_ns.push_back(ns_per_scope(CLOCK_PROCESS_CPUTIME_ID) - before);
    }
  }
  for (const Row& row : rows) {
    std::printf("figure %s_ns %f\n", row.name, median(row.ns));
    std::printf("figure %s_ratio %f\n", row.name, median(row.ratios));
    std::printf("figure %s_process %f\n", row.name, median(row.process_ns));
  }
  std::fflush(stdout);
  // Tracy's exit handler would wait for a viewer to say goodbye.
  _exit(TracyIsConnected && profiler_flush() ? 0 : 1);
}
