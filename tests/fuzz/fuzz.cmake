# Every build compiles the targets, so that they keep up with the code. Only Clang can link them.
file(GLOB fuzz_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cpp)
add_library(tachy_fuzz_targets OBJECT ${fuzz_sources} support/temporary_folder.cpp)
target_include_directories(tachy_fuzz_targets PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tachy_fuzz_targets PRIVATE tachy_options tachy_dependencies)
target_compile_options(tachy_fuzz_targets PRIVATE -O0 -fno-sanitize=all)

if(TACHY_SANITIZERS MATCHES "fuzzer")
  target_compile_definitions(tachy_import PRIVATE FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
  add_executable(tachy_fuzz)
  target_link_libraries(tachy_fuzz PRIVATE tachy_fuzz_targets tachy_core)
  target_link_options(tachy_fuzz PRIVATE -fsanitize=fuzzer)
endif()
