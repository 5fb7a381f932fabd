// The functions and the macros in C.
#include "profiler.h"

static void misses_its_end(void) { profiler_begin("missed"); }

static int detect(int points) {
  PERF_FUNCTION();
  PERF_VALUE("points", points);
  PERF_BLOCK("filter");
  if (points == 0) return 0;
  PERF_BLOCK_END;
  PERF_VALUE("share", 0.5);
  PERF_VALUE("side", "left");
  return 1;
}

int main(void) {
  profiler_scope root = profiler_begin("root");
  profiler_scope nameless = profiler_begin(NULL);
  profiler_end(&nameless);
  profiler_end(&nameless);
  profiler_end(NULL);
  detect(0);
  detect(1);
  profiler_keep();
  misses_its_end();
  profiler_end(&root);
  return !profiler_flush();
}
