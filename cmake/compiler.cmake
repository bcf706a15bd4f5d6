# tachy_options: the flags that every target of the project is compiled with.

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "Tachy needs GCC 12 or later, found ${CMAKE_CXX_COMPILER_VERSION}. "
                      "On Ubuntu 22.04: apt install g++-12, then set CXX=g++-12.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Under CMAKE_UNITY_BUILD, a whole folder is one translation unit.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

add_library(tachy_options INTERFACE)
target_include_directories(tachy_options INTERFACE ${PROJECT_SOURCE_DIR}/include
                                                   ${PROJECT_SOURCE_DIR}/src)
target_compile_options(
  tachy_options
  INTERFACE -Wall -Wextra -Wpedantic -Wshadow -Wnon-virtual-dtor
            # Designated initialisers leave out the fields that keep their defaults.
            -Wno-missing-field-initializers
            # An engine's bytes must not depend on whether the host fuses a multiply and an add.
            -ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports overlapping copies inside std::string's own operator+ (GCC bug 105329).
  target_compile_options(tachy_options INTERFACE -Wno-restrict)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_UNITY_BUILD)
  # A unity build includes the sources, so GCC judges their anonymous namespaces as a header's.
  target_compile_options(tachy_options INTERFACE -Wno-subobject-linkage)
endif()
if(TACHY_WARNINGS_AS_ERRORS)
  target_compile_options(tachy_options INTERFACE -Werror)
endif()
if(TACHY_SANITIZERS)
  add_compile_options(-fsanitize=${TACHY_SANITIZERS} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TACHY_SANITIZERS})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Instrumented code hides from GCC that a std::optional is only read when it is set.
    target_compile_options(tachy_options INTERFACE -Wno-maybe-uninitialized)
  endif()
endif()
