// Scopes as a source file for Apollo has them. The argument names the scenario.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "cyber/profiler/profiler.h"

// The macros need no semicolons, which the formatter cannot know.
// clang-format off
namespace robot {

void mark(const char* name) { PERF_BLOCK(name) }

class Detector {
 public:
  bool Proc(int points) {
    PERF_FUNCTION()
    PERF_BLOCK("filter")
    if (points == 0) return false;
    PERF_BLOCK_END
    PERF_BLOCK("cluster", 0xff0000, "ignored");
    if (points == 1) throw std::runtime_error("too few");
    PERF_BLOCK_END;
    mark("after");
    return true;
  }
};

template <class Key, class Value>
void lookup() {
  PERF_FUNCION("ignored");
}

void spare_end() {
  PERF_FUNCTION();
  PERF_BLOCK_END
  mark("inside");
}

void recurse(int levels) {
  PERF_BLOCK("level")
  if (levels > 1) recurse(levels - 1);
  mark("last");
  PERF_BLOCK_END
  PERF_BLOCK_END
}

void pairing() {
  PERF_BLOCK("root")
  for (int points = 0; points < 3; ++points) {
    try {
      Detector().Proc(points);
    } catch (const std::runtime_error&) {
      mark("caught");
    }
  }
  spare_end();
  [] { PERF_BLOCK_END }();
  recurse(2);
  PERF_BLOCK("outer") PERF_BLOCK("inner")
  if (getpid() != 0) PERF_BLOCK_END
  mark("in_outer");
  PERF_BLOCK_END
  mark("in_root");
  PERF_BLOCK_END
  PERF_BLOCK_END
  mark("alone");
}

// Large frames on the thread's own stack must not be taken for a switch of coroutine.
void deep(int levels) {
  PERF_BLOCK("deep")
  volatile char ballast[30000];
  ballast[0] = 0;
  if (levels > 1 + ballast[0]) deep(levels - 1);
}

template <class Pixel>
struct Camera {
  std::string side;
  void Proc() const { [this] { PERF_BLOCK("camera_" + side) }(); }
};

void names() {
  lookup<int, char>();
  lookup<int, bool>();
  static char changing[] = "a";
  for (const char letter : {'a', 'b'}) {
    changing[0] = letter;
    { PERF_BLOCK(changing) }
    Camera<char>{std::string(1, letter)}.Proc();
    { PERF_BLOCK(letter == 'a' ? "yes" : "no") }
  }
  mark(nullptr);
  mark("caf\xe9");
  { PERF_BLOCK("\xff, ]\n") }
}

enum class Gear { kReverse = -1 };

void values() {
  PERF_FUNCTION()
  const char* none = nullptr;
  PERF_VALUE("int", -3)
  PERF_VALUE("size", ~0ULL);
  PERF_VALUE("float", 0.1F)
  PERF_VALUE("double", 0.25)
  PERF_VALUE("bool", true)
  PERF_VALUE("enum", Gear::kReverse)
  PERF_VALUE("literal", "left")
  PERF_VALUE(std::string("string"), std::string("ri\xffght"))
  PERF_VALUE("commas", std::map<int, int>{{1, 2}}.size())
  PERF_VALUE(none, none)
}

void threads() {
  std::vector<std::thread> all(4);
  for (std::thread& thread : all) {
    thread = std::thread([] {
      for (int frame = 0; frame < 500; ++frame) Detector().Proc(2);
    });
  }
  for (std::thread& thread : all) thread.join();
}

void busy() {
  for (int frame = 0; frame < 100; ++frame) {
    PERF_BLOCK("frame")
    for (int call = 0; call < 20000; ++call) {
      PERF_BLOCK("tiny")
      PERF_BLOCK_END
    }
    PERF_BLOCK("sleep")
    usleep(frame == 50 ? 50000 : 100);
  }
}

void hang() {
  PERF_FUNCTION()
  mark("before");
  PERF_BLOCK("stuck")
  std::puts("stuck");
  std::fflush(stdout);
  std::getchar();
  mark("after");
}

void forks() {
  PERF_BLOCK("parent")
  if (fork() == 0) {
    mark("child");
    _exit(profiler_flush() ? 0 : 1);
  }
  wait(nullptr);
}

struct Global {
  ~Global() { mark("destructor"); }
};

}  // namespace robot
// clang-format on

// For a Rust program that loads this file as a library.
extern "C" void call_back(void (*rust)()) {
  PERF_BLOCK("cpp");
  rust();
}

int main(int, char** arguments) {
  const std::map<std::string, void (*)()> scenarios = {
      {"pairing", robot::pairing},
      {"names", robot::names},
      {"values", robot::values},
      {"threads", robot::threads},
      {"busy", robot::busy},
      {"hang", robot::hang},
      {"forks", robot::forks},
      {"deep", [] { robot::deep(100); }},
      {"exit", [] { static robot::Global global; }}};
  scenarios.find(arguments[1])->second();
}
