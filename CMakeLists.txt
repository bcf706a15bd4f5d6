cmake_minimum_required(VERSION 3.22)
project(
  tachy
  VERSION 0.2.0
  DESCRIPTION "Inference compiler, runtime and profiler"
  LANGUAGES C CXX)

option(TACHY_BUILD_PYTHON "Build the Python package (needs nanobind)" OFF)
option(TACHY_BUILD_TESTS "Build the tests and the C++ example" OFF)
option(TACHY_WARNINGS_AS_ERRORS "Fail on a compiler warning" OFF)
set(TACHY_CUDA AUTO CACHE STRING "Compile the CUDA kernels: ON, OFF, or AUTO where nvcc is found")
set(TACHY_CUDA_ARCHITECTURES "75;80;86;87;89;90;100;110;120" CACHE STRING "The GPUs to compile machine code for")
set(TACHY_SANITIZERS "" CACHE STRING "Passed to -fsanitize=, for example address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/cuda.cmake)

add_subdirectory(src)
include(cmake/install.cmake)
include(cmake/tachy-plugin.cmake)

if(TACHY_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(TACHY_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()
