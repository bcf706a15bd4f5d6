# Each folder includes only from those before it.
set(components base graph ops import passes engine ledger runtime plugin lowering cpu cuda numpy pictures video tasks datasets evaluate quantize measure settings formats interop export report api)

# One object library per folder, so that a unity build compiles and lints a folder at a time.
set(objects "")
foreach(component IN LISTS components)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${component}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/cuda/device/[^/]*$")
  add_library(tachy_${component} OBJECT ${sources})
  target_link_libraries(tachy_${component} PRIVATE tachy_options tachy_dependencies)
  list(APPEND objects $<TARGET_OBJECTS:tachy_${component}>)
  if(component STREQUAL cpu)
    set(objects_up_to_cpu ${objects})
  endif()
endforeach()
include(cpu/instruction_sets.cmake)
include(cuda/device/device.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

target_link_libraries(tachy_pictures PRIVATE ${tachy_codecs})
target_link_libraries(tachy_formats PRIVATE tachy_toml)
target_link_libraries(tachy_base PRIVATE tachy_toml)
target_link_libraries(tachy_ledger PRIVATE tachy_toml)
tachy_embed(tachy_ledger ledger/sheet_files.hpp ledger/sheets/jetson.toml
            ledger/sheets/nvidia-gpus.toml ledger/sheets/ti.toml)
tachy_embed(tachy_tasks tasks/name_files.hpp tasks/imagenet.txt)
tachy_embed(tachy_report report/page_files.hpp report/html/page.css report/html/page.js)
target_compile_definitions(tachy_api PRIVATE TACHY_VERSION="${PROJECT_VERSION}")
# -O3 only makes the library larger, by copying loops. Its vectoriser is all that plain loops need.
set(warm_flags -O2)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND warm_flags -fvect-cost-model=dynamic)
endif()
foreach(warm IN ITEMS base graph ops passes runtime lowering cpu pictures tasks quantize)
  target_compile_options(tachy_${warm} PRIVATE "$<$<CONFIG:Release>:${warm_flags}>")
endforeach()
# Parsing, formatting and planning for the GPU are never hot. Their templates are large, and slow to
# optimise for speed.
foreach(cold IN ITEMS import engine plugin numpy video evaluate ledger cuda datasets measure settings formats interop export report api)
  target_compile_options(tachy_${cold} PRIVATE "$<$<CONFIG:Release>:-Os;-ffunction-sections>")
endforeach()

# What the tactic harness links, so that a cross build of it compiles half as much.
add_library(tachy_up_to_cpu STATIC ${objects_up_to_cpu})
target_link_libraries(tachy_up_to_cpu PUBLIC tachy_options tachy_dependencies ${CMAKE_DL_LIBS})

# Everything, internals included: what the command, the Python module and the tests link.
add_library(tachy_core STATIC ${objects})
target_link_libraries(tachy_core PUBLIC tachy_options tachy_dependencies ${CMAKE_DL_LIBS} PRIVATE ${tachy_codecs} ${cuda_runtime})

# libtachy.so: the same objects, of which only include/tachy/ is exported.
add_library(tachy_shared SHARED ${objects})
add_library(tachy::tachy ALIAS tachy_shared)
target_compile_features(tachy_shared PUBLIC cxx_std_20)
target_include_directories(tachy_shared PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(tachy_shared PRIVATE tachy_dependencies ${CMAKE_DL_LIBS} ${tachy_codecs} ${cuda_runtime})
target_link_options(tachy_shared PRIVATE LINKER:--gc-sections
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(
  tachy_shared
  PROPERTIES OUTPUT_NAME tachy
             EXPORT_NAME tachy
             VERSION ${PROJECT_VERSION}
             SOVERSION ${PROJECT_VERSION_MAJOR}
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_library(tachy_cli OBJECT ${sources})
target_link_libraries(tachy_cli PRIVATE tachy_options tachy_dependencies CLI11::CLI11)
target_compile_options(tachy_cli PRIVATE $<$<CONFIG:Release>:-Os>)
add_executable(tachy)
target_link_libraries(tachy PRIVATE tachy_cli tachy_core)
set_target_properties(tachy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
