# tachy_add_plugin(NAME SOURCE...) builds NAME.so, for --plugin. It needs Tachy's headers, and links to
# nothing of it.
function(tachy_add_plugin name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name}
                             PRIVATE $<TARGET_PROPERTY:tachy::tachy,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_features(${name} PRIVATE cxx_std_20)
  # Unoptimised, an element-wise function is not compiled for each instruction set. Without contraction
  # it gives the same bits on all of them.
  target_compile_options(${name} PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O2> -ffp-contract=off)
  set_target_properties(${name} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden
                                           C_VISIBILITY_PRESET hidden)
endfunction()
