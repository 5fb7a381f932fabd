// Blocks that coroutines suspend: with stacks of their own as in Apollo, and those of C++20.
#include <ucontext.h>

#include <coroutine>
#include <map>
#include <string>
#include <thread>

#include "profiler.h"

namespace {

void mark(const char* name) { PERF_BLOCK(name); }

// The stacks of two of these lie side by side.
struct Routine {
  ucontext_t own{}, caller{};
  char stack[64 << 10]{};

  Routine& start(void (*body)(Routine*)) {
    getcontext(&own);
    own.uc_stack = {stack, 0, sizeof stack};
    own.uc_link = &caller;
    makecontext(&own, reinterpret_cast<void (*)()>(body), 1, this);
    return resume();
  }
  Routine& resume() { return swapcontext(&caller, &own), *this; }
  Routine& resume_elsewhere() {
    return std::thread([this] { resume(); }).join(), *this;
  }
  void yield() { swapcontext(&own, &caller); }
} routines[2];

void work(Routine* routine) {
  PERF_BLOCK("work");
  mark("before");
  routine->yield();
  mark("after");
  PERF_BLOCK_END;
}

void alone() { routines[0].start(work).resume(); }

void interleaved() {
  for (const int first : {0, 1}) {
    routines[first].start(work);
    routines[1 - first].start(work);
    routines[first].resume();
    routines[1 - first].resume();
  }
}

void moved() {
  for (int round = 0; round < 2; ++round) routines[0].start(work).resume_elsewhere();
  mark("later");
}

// The other thread's scope has the token that the suspended block has on its own thread.
void moved_into_a_scope() {
  routines[0].start([](Routine* routine) {
    PERF_BLOCK("work");
    routine->yield();
  });
  std::thread([] {
    PERF_BLOCK("other");
    routines[0].resume();
    mark("inside");
  }).join();
}

void ended_elsewhere_and_back() {
  const auto body = [](Routine* routine) {
    PERF_BLOCK("work");
    routine->yield();
    PERF_BLOCK_END;
    routine->yield();
  };
  routines[0].start(body).resume_elsewhere().resume();
}

void scheduled() {
  for (int turn = 0; turn < 2; ++turn) {
    PERF_BLOCK("turn");
    turn == 0 ? routines[0].start(work) : routines[0].resume();
  }
}

struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

__attribute__((noinline)) Task wait() {
  PERF_BLOCK("wait");
  co_await std::suspend_always();
}

void stackless() {
  wait().handle.resume();
  const Task first = wait(), second = wait();
  mark("between");
  first.handle.resume();
  second.handle.resume();
  const Task moves = wait();
  std::thread([&] { moves.handle.resume(); }).join();
  mark("later");
}

}  // namespace

int main(int, char** arguments) {
  const std::map<std::string, void (*)()> scenarios = {
      {"alone", alone},
      {"interleaved", interleaved},
      {"moved", moved},
      {"moved_into_a_scope", moved_into_a_scope},
      {"ended_elsewhere_and_back", ended_elsewhere_and_back},
      {"scheduled", scheduled},
      {"stackless", stackless}};
  scenarios.find(arguments[1])->second();
}
