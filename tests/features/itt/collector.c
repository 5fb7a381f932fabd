/* An ITT collector that logs what Intel's reference collector does not: threads, names and ids.
 *
 * Each call appends "pid, tid, event, arguments" with tabs between to ./collector.log.
 * COLLECTOR_WAITS: offer only what Intel's static part has until collector_offer_tasks(1).
 * COLLECTOR_TYPED: offer the older, typed counters in place of the v3 ones.
 * COLLECTOR_SLOW: linger in every call, so that exit and fork find threads inside. */
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#define INTEL_NO_MACRO_BODY
#define INTEL_ITTNOTIFY_API_PRIVATE

#include <fcntl.h>
#include <ittnotify.h>
#include <ittnotify_config.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct counter {
  const char* domain;
  char* name;
  __itt_metadata_type type;
};

static __itt_global* global;
static int log_file;
static int slow;
static int typed;
static atomic_int released;
static __itt_domain io_domain = {.flags = 1, .nameA = "io"};
/* Stands for the lock that real collectors take to make a handle. */
static pthread_mutex_t handles = PTHREAD_MUTEX_INITIALIZER;

__attribute__((format(printf, 1, 2))) static void note(const char* format, ...) {
  char *event, *line;
  va_list arguments;
  if (slow) usleep(300);
  /* A real collector would have used freed memory. */
  if (released) abort();
  va_start(arguments, format);
  if (vasprintf(&event, format, arguments) < 0) abort();
  va_end(arguments);
  int length = asprintf(&line, "%d\t%d\t%s\n", getpid(), gettid(), event);
  if (length < 0 || write(log_file, line, length) != length) abort();
  free(event);
  free(line);
}

static void note_handle(const char* kind, const char* name) {
  pthread_mutex_lock(&handles);
  note("new %s\t%s", kind, name);
  pthread_mutex_unlock(&handles);
}

static __itt_domain* domain_create(const char* name) {
  note_handle("domain", name);
  if (strcmp(name, io_domain.nameA) == 0) return &io_domain;
  __itt_domain* domain = malloc(sizeof *domain);
  *domain = (__itt_domain){.flags = 1, .nameA = strdup(name)};
  return domain;
}

static __itt_string_handle* string_handle_create(const char* name) {
  note_handle("string", name);
  __itt_string_handle* handle = malloc(sizeof *handle);
  *handle = (__itt_string_handle){.strA = strdup(name)};
  return handle;
}

static struct counter* counter_create_v3(const __itt_domain* domain, const char* name,
                                         __itt_metadata_type type) {
  note_handle("counter", name);
  struct counter* counter = malloc(sizeof *counter);
  *counter = (struct counter){domain->nameA, strdup(name), type};
  return counter;
}

static struct counter* counter_create_typed(const char* name, const char* domain,
                                            __itt_metadata_type type) {
  note_handle("typed counter", name);
  struct counter* counter = malloc(sizeof *counter);
  *counter = (struct counter){strdup(domain), strdup(name), type};
  return counter;
}

static void counter_set_value(const struct counter* counter, const void* value) {
  if (counter->type == __itt_metadata_s64) {
    long long number = *(const int64_t*)value;
    note("counter\t%s\t%s\t%lld", counter->domain, counter->name, number);
  } else if (counter->type == __itt_metadata_double) {
    note("counter\t%s\t%s\t%f", counter->domain, counter->name, *(const double*)value);
  } else {
    abort();
  }
}

static void task_begin(const __itt_domain* domain, __itt_id id, __itt_id parent,
                       const __itt_string_handle* name) {
  note("begin\t%s\t%s\t%llu\t%llu", domain->nameA, name->strA, id.d1, parent.d1);
}

static void task_end(const __itt_domain* domain) { note("end\t%s", domain->nameA); }

static void id_create(const __itt_domain* domain, __itt_id id) {
  note("id\t%s\t%llu", domain->nameA, id.d1);
}

static void id_destroy(const __itt_domain* domain, __itt_id id) {
  note("id end\t%s\t%llu", domain->nameA, id.d1);
}

static void frame_begin_v3(const __itt_domain* domain, const __itt_id* id) {
  (void)id;
  note("frame\t%s", domain->nameA);
}

static void frame_end_v3(const __itt_domain* domain, const __itt_id* id) {
  (void)id;
  note("frame end\t%s", domain->nameA);
}

static void thread_set_name(const char* name) { note("thread\t%s", name); }
static void pause_collection(void) { note("pause"); }
static void resume_collection(void) { note("resume"); }

static void release(void) {
  released = 1;
  if (slow) usleep(20000);
}

static void offer(const char* name, void* function, int offered) {
  for (__itt_api_info* api = global->api_list_ptr; api->name != NULL; api++) {
    if (name == NULL || strcmp(api->name, name) == 0) {
      *api->func_ptr = offered ? function : api->null_func;
    }
  }
}

void collector_offer_tasks(int on) {
#define OFFER(function) offer("__itt_" #function, (void*)(function), on)
  OFFER(task_begin);
  OFFER(task_end);
  OFFER(id_create);
  OFFER(id_destroy);
  OFFER(frame_begin_v3);
  OFFER(frame_end_v3);
  offer(typed ? "__itt_counter_set_value" : "__itt_counter_set_value_v3", (void*)counter_set_value,
        on);
  offer("__itt_pause", (void*)pause_collection, on);
  offer("__itt_resume", (void*)resume_collection, on);
}

void collector_enable_io(int on) { io_domain.flags = on; }

// NOLINTNEXTLINE(bugprone-reserved-identifier)
void __itt_api_init(__itt_global* host, __itt_group_id groups) {
  const int on = 1;
  (void)groups;
  global = host;
  slow = getenv("COLLECTOR_SLOW") != NULL;
  typed = getenv("COLLECTOR_TYPED") != NULL;
  log_file = open("collector.log", O_WRONLY | O_CREAT | O_APPEND, 0600);
  offer(NULL, NULL, 0);
  OFFER(domain_create);
  OFFER(string_handle_create);
  if (typed) {
    OFFER(counter_create_typed);
  } else {
    OFFER(counter_create_v3);
  }
  OFFER(thread_set_name);
  collector_offer_tasks(getenv("COLLECTOR_WAITS") == NULL);
  atexit(release);
}
