// Scopes for C and C++, under the names of Apollo's macros. docs/cpp.md is the guide.
//
//   PERF_FUNCTION()        Times the rest of the function.
//   PERF_BLOCK(name)       Times up to the next PERF_BLOCK_END, or else to the closing brace.
//   PERF_BLOCK_END         Ends the innermost open block of this call, if there is one.
//   PERF_VALUE(name, x)    Records a number or a text in the innermost scope.
//
// They need no semicolon, and record only if ENABLE_PROFILER is defined as 1. Otherwise they leave
// no code, and the program needs no library.
#ifndef PROFILER_C_PROFILER_H_
#define PROFILER_C_PROFILER_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A scope from profiler_begin. Its fields are private.
typedef struct profiler_scope {
  uint64_t token, thread;
  uintptr_t frame;
} profiler_scope;

// Apollo's macros take further arguments, and ignore them.
#define PERF_FUNCION(...) PERF_FUNCTION()
#define PERF_BLOCK(...) PROFILER_FIRST_(PROFILER_BLOCK_, __VA_ARGS__, ignored)
#define PROFILER_FIRST_(macro, first, ...) macro(first)

#if defined(ENABLE_PROFILER) && ENABLE_PROFILER

// These three mirror the types in profiler/src/foreign.rs.
typedef struct profiler_private_text {
  const char* start;
  size_t length;
} profiler_private_text;

typedef struct profiler_private_place {
  const void* site;
  const char *category, *signature, *file;
  uint32_t line;
  bool is_block, has_constant_name, may_be_in_coroutine;
} profiler_private_place;

typedef struct profiler_private_datum {
  int kind;
  union {
    int64_t as_signed;
    uint64_t as_unsigned;
    float as_float;
    double as_double;
    bool as_bool;
    profiler_private_text as_text;
  } value;
} profiler_private_datum;

#if __has_attribute(noplt)
#define PROFILER_API_ __attribute__((visibility("default"), nothrow, noplt))
#else
#define PROFILER_API_ __attribute__((visibility("default"), nothrow))
#endif

#ifdef __cplusplus
extern "C" {
#endif

// Begins a scope. The name is copied, and may be null.
PROFILER_API_ profiler_scope profiler_begin(const char* name);
// Ends it, on the thread that began it. A second call does nothing.
PROFILER_API_ void profiler_end(profiler_scope* scope);
// Has the innermost open call written, whatever PROFILER_KEEP says.
PROFILER_API_ void profiler_keep(void);
// Waits until all ended scopes are in the file. Returns false if the log cannot be written.
PROFILER_API_ bool profiler_flush(void);

PROFILER_API_ void profiler_private_begin(profiler_scope* scope, profiler_private_place* place,
                                          profiler_private_text name, void* frame);
PROFILER_API_ void profiler_private_end_block(profiler_private_place* place, void* frame);
PROFILER_API_ void profiler_private_value(profiler_private_place* place, profiler_private_text name,
                                          profiler_private_datum datum);

#ifdef __cplusplus
}
#endif

static inline profiler_private_text profiler_private_c_string(const char* start) {
  const profiler_private_text text = {start, SIZE_MAX};
  return text;
}

#define PROFILER_DATUM_OF_(function, type, number, field, conversion) \
  static inline profiler_private_datum function(type x) {             \
    profiler_private_datum datum = {number, {0}};                     \
    datum.value.field = conversion(x);                                \
    return datum;                                                     \
  }
PROFILER_DATUM_OF_(profiler_private_signed, int64_t, 0, as_signed, )
PROFILER_DATUM_OF_(profiler_private_unsigned, uint64_t, 1, as_unsigned, )
PROFILER_DATUM_OF_(profiler_private_float, float, 2, as_float, )
PROFILER_DATUM_OF_(profiler_private_double, double, 3, as_double, )
PROFILER_DATUM_OF_(profiler_private_bool, bool, 4, as_bool, )
PROFILER_DATUM_OF_(profiler_private_chars, profiler_private_text, 5, as_text, )
PROFILER_DATUM_OF_(profiler_private_string, const char*, 5, as_text, profiler_private_c_string)

#ifdef __cplusplus
extern "C++" {
#include <string>
#include <type_traits>

namespace profiler_private {

inline profiler_private_text text(const char* it) { return profiler_private_c_string(it); }
inline profiler_private_text text(const std::string& it) { return {it.data(), it.size()}; }
template <class View, class = typename View::traits_type>
profiler_private_text text(const View& it) {
  return {it.size() == 0 ? "" : it.data(), it.size()};
}

template <class T>
using if_integer = std::enable_if_t<std::is_integral<T>::value || std::is_enum<T>::value, int>;

template <class T, if_integer<T> = 0>
profiler_private_datum datum(T x) {
  return std::is_same<T, bool>::value ? profiler_private_bool(x != T())
         : std::is_unsigned<T>::value ? profiler_private_unsigned(static_cast<uint64_t>(x))
                                      : profiler_private_signed(static_cast<int64_t>(x));
}
template <class T, std::enable_if_t<std::is_floating_point<T>::value, int> = 0>
profiler_private_datum datum(T x) {
  return std::is_same<T, float>::value ? profiler_private_float(static_cast<float>(x))
                                       : profiler_private_double(static_cast<double>(x));
}
template <class T, class = decltype(text(std::declval<const T&>()))>
profiler_private_datum datum(const T& x) {
  return profiler_private_chars(text(x));
}

class Guard {
 public:
  Guard(profiler_private_place* place, profiler_private_text name, void* frame) noexcept {
    profiler_private_begin(&scope_, place, name, frame);
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() { profiler_end(&scope_); }

 private:
  profiler_scope scope_;
};

}  // namespace profiler_private
}

#define PROFILER_NULL_ nullptr
// The template gets an answer before inlining, which could make one caller's name constant.
#define PROFILER_IS_CONSTANT_(x) \
  (::std::integral_constant<bool, (__builtin_constant_p(x) ? true : false)>::value)
#define PROFILER_TEXT_(x) ::profiler_private::text(x)
#define PROFILER_DATUM_(x) ::profiler_private::datum(x)
#define PROFILER_GUARD_(guard, ...) ::profiler_private::Guard guard(__VA_ARGS__);

#else  // C

#define PROFILER_NULL_ NULL
#define PROFILER_IS_CONSTANT_(x) (__builtin_constant_p(x) ? true : false)
#define PROFILER_TEXT_(x) profiler_private_c_string(x)
// clang-format off
#define PROFILER_DATUM_(x)                                                            \
  __extension__ _Generic((x),                                                         \
      bool: profiler_private_bool, float: profiler_private_float,                     \
      double: profiler_private_double, long double: profiler_private_double,          \
      unsigned long: profiler_private_unsigned,                                       \
      unsigned long long: profiler_private_unsigned,                                  \
      char*: profiler_private_string, const char*: profiler_private_string,           \
      default: profiler_private_signed)(x)
// clang-format on
#define PROFILER_GUARD_(guard, ...)                            \
  __attribute__((cleanup(profiler_end))) profiler_scope guard; \
  profiler_private_begin(&guard, __VA_ARGS__);

#endif

// A guard that is not on the stack is in a C++20 coroutine, unless a sanitizer has moved it.
#if defined(__has_feature)
#define PROFILER_HAS_(feature) __has_feature(feature)
#else
#define PROFILER_HAS_(feature) 0
#endif
#if (defined(__cpp_impl_coroutine) || defined(__cpp_coroutines)) && \
    !defined(__SANITIZE_ADDRESS__) && !PROFILER_HAS_(address_sanitizer)
#define PROFILER_COROUTINES_ true
#else
#define PROFILER_COROUTINES_ false
#endif

#define PROFILER_PLACE_(place, is_block, has_constant_name)                 \
  static profiler_private_place place = {PROFILER_NULL_,                    \
                                         PROFILER_NULL_,                    \
                                         __extension__ __PRETTY_FUNCTION__, \
                                         __FILE__,                          \
                                         __LINE__,                          \
                                         is_block,                          \
                                         has_constant_name,                 \
                                         PROFILER_COROUTINES_};
#define PROFILER_SCOPE_(number, ...) PROFILER_NUMBERED_SCOPE_(number, __VA_ARGS__)
#define PROFILER_NUMBERED_SCOPE_(number, is_block, has_constant_name, name)                \
  PROFILER_PLACE_(profiler_place_##number, is_block, has_constant_name)                    \
  PROFILER_GUARD_(profiler_guard_##number, &profiler_place_##number, PROFILER_TEXT_(name), \
                  __builtin_frame_address(0))

#define PERF_FUNCTION(...) \
  PROFILER_SCOPE_(__COUNTER__, false, true, __extension__ __PRETTY_FUNCTION__)
#define PROFILER_BLOCK_(name) PROFILER_SCOPE_(__COUNTER__, true, PROFILER_IS_CONSTANT_(name), name)
#define PERF_BLOCK_END                                                        \
  do {                                                                        \
    PROFILER_PLACE_(profiler_place_, false, true)                             \
    profiler_private_end_block(&profiler_place_, __builtin_frame_address(0)); \
  } while (0);
#define PERF_VALUE(name, ...)                                            \
  do {                                                                   \
    PROFILER_PLACE_(profiler_place_, false, PROFILER_IS_CONSTANT_(name)) \
    profiler_private_value(&profiler_place_, PROFILER_TEXT_(name),       \
                           PROFILER_DATUM_((__VA_ARGS__)));              \
  } while (0);

#else  // Not enabled. Arguments are mentioned, so that they count as used, but not evaluated.

#define PROFILER_INLINE_ static inline __attribute__((always_inline, unused))
PROFILER_INLINE_ profiler_scope profiler_begin(const char* name) {
  const profiler_scope none = {0, 0, 0};
  return (void)name, none;
}
PROFILER_INLINE_ void profiler_end(profiler_scope* scope) { (void)scope; }
PROFILER_INLINE_ void profiler_keep(void) {}
PROFILER_INLINE_ bool profiler_flush(void) { return true; }

#define PROFILER_BLOCK_(name) \
  do {                        \
    if (0) (void)(name);      \
  } while (0);
#define PERF_FUNCTION(...) PROFILER_BLOCK_(0)
#define PERF_BLOCK_END PROFILER_BLOCK_(0)
#define PERF_VALUE(name, ...) PROFILER_BLOCK_(((void)(name), (__VA_ARGS__)))

#endif
#endif  // PROFILER_C_PROFILER_H_
