# The package for `find_package(profiler_c)`. It is installed in PREFIX/share/cmake/profiler_c.
#
#   profiler_c::profiler_c   the shared library
#   profiler_c::static       the static one, for an executable
#
# Neither defines ENABLE_PROFILER.
if(TARGET profiler_c::profiler_c)
  return()
endif()
get_filename_component(_profiler_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
find_path(profiler_c_LIBRARY_DIR libprofiler_c.so
  PATHS "${_profiler_prefix}" PATH_SUFFIXES "lib/${CMAKE_LIBRARY_ARCHITECTURE}" lib64 lib
  NO_DEFAULT_PATH REQUIRED)

add_library(profiler_c::profiler_c SHARED IMPORTED)
add_library(profiler_c::static STATIC IMPORTED)
set_target_properties(profiler_c::profiler_c profiler_c::static PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${_profiler_prefix}/include/profiler_c")
set_target_properties(profiler_c::profiler_c PROPERTIES
  IMPORTED_LOCATION "${profiler_c_LIBRARY_DIR}/libprofiler_c.so")
set_target_properties(profiler_c::static PROPERTIES
  IMPORTED_LOCATION "${profiler_c_LIBRARY_DIR}/libprofiler_c.a"
  INTERFACE_LINK_LIBRARIES "pthread;dl;m;rt;util")
unset(_profiler_prefix)
