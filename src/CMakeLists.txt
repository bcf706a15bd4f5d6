# Each folder includes only from those before it.
set(components base graph ops import passes engine ledger runtime cpu media measure report api)

# One object library per folder, so that a unity build compiles and lints a folder at a time.
set(objects "")
foreach(component IN LISTS components)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${component}/*.cpp)
  if(sources)
    add_library(tachy_${component} OBJECT ${sources})
    target_link_libraries(tachy_${component} PRIVATE tachy_options tachy_dependencies)
    list(APPEND objects $<TARGET_OBJECTS:tachy_${component}>)
  endif()
endforeach()
if(TARGET tachy_cpu)
  include(cpu/instruction_sets.cmake)
endif()

# Everything, internals included: what the command, the Python module and the tests link.
add_library(tachy_core STATIC ${objects})
target_link_libraries(tachy_core PUBLIC tachy_options tachy_dependencies)
