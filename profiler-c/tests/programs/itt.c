// A program that knows only ITT. It is also built as a library, which has a second copy of ITT.
#include <dlfcn.h>
#include <ittnotify.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static __itt_domain *engine, *codec;

static void begin(const __itt_domain* domain, const char* name) {
  __itt_string_handle* handle = __itt_string_handle_create(name);
  __itt_task_begin(domain, __itt_null, __itt_null, handle);
}

static void task(const __itt_domain* domain, const char* name) {
  begin(domain, name);
  __itt_task_end(domain);
}

// These domains are made before ITT has loaded the collector.
__attribute__((constructor)) static void load(void) {
  engine = __itt_domain_create("engine");
  codec = __itt_domain_create("codec");
  task(engine, "load");
}

__attribute__((visibility("default"))) void call_back(void (*inside)(void)) {
  begin(__itt_domain_create("codec"), "decode");
  inside();
  __itt_task_end(codec);
}

static void inner(void) { task(engine, "inner"); }

static void copies(const char* library) {
  void (*other)(void (*)(void)) = dlsym(dlopen(library, RTLD_NOW), "call_back");
  begin(engine, "outer");
  other(inner);
  __itt_task_end(engine);
}

static void counters(void) {
  __itt_counter queue = __itt_counter_create("queue", "engine");
  __itt_counter_inc(queue);
  __itt_counter_inc_delta(queue, 10);
  __itt_counter_dec(queue);
  __itt_counter_dec_delta(queue, 3);
  __itt_counter_destroy(queue);
  int16_t cold = -5;
  __itt_counter_set_value(__itt_counter_create_typed("heat", NULL, __itt_metadata_s16), &cold);
  double load = 0.5;
  __itt_counter_set_value_v3(__itt_counter_create_v3(codec, "load", __itt_metadata_double), &load);
  __itt_counter_inc_delta_v3(codec, __itt_string_handle_create("frames"), 2);
  __itt_counter_inc_v3(codec, __itt_string_handle_create("frames"));
}

static void misuse(void) {
  __itt_string_handle* name = __itt_string_handle_create("odd");
  __itt_task_end(engine);
  begin(engine, "outer");
  __itt_task_end(codec);
  __itt_task_begin_ex(engine, NULL, 1, __itt_null, __itt_null, name);
  __itt_task_end(engine);
  __itt_task_begin_overlapped(engine, __itt_null, __itt_null, name);
  __itt_task_end_overlapped(engine, __itt_null);
  __itt_marker(engine, __itt_null, name, __itt_scope_global);
  __itt_counter_inc(NULL);
  task(engine, NULL);
  task(engine, "caf\xe9");
  begin(codec, "crossing");
  __itt_task_end(engine);
  __itt_task_end(codec);
}

static void flood(void) {
  char name[512];
  for (int number = 0; number < 100000; ++number) {
    snprintf(name, sizeof name, "%0500d", number);
    begin(engine, "frame");
    task(engine, name);
    begin(codec, "never ended");
    __itt_task_end(engine);
  }
}

int main(int count, char** arguments) {
  if (count == 3) copies(arguments[2]);
  if (strcmp(arguments[1], "counters") == 0) counters();
  if (strcmp(arguments[1], "misuse") == 0) misuse();
  if (strcmp(arguments[1], "flood") == 0) flood();
}
