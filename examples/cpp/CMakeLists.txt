cmake_minimum_required(VERSION 3.18)
project(tracker CXX)

find_package(profiler_c REQUIRED)

add_executable(tracker tracker.cpp)
target_link_libraries(tracker PRIVATE profiler_c::profiler_c)
target_compile_definitions(tracker PRIVATE ENABLE_PROFILER=1)
