# What defines open_gpu. It is an object of its own, so that tests can link another in its place.
# The runtime is linked statically and looks for the driver when first called, so Tachy starts
# without either.
set(cuda_runtime "")
if(tachy_has_cuda)
  add_library(tachy_cuda_device OBJECT cuda/device/stream.cpp)
  target_include_directories(tachy_cuda_device SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  set(kernels ${CMAKE_CURRENT_BINARY_DIR}/cuda_kernels.o)
  tachy_compile_cuda(${kernels} ${CMAKE_CURRENT_LIST_DIR}/launch.cu)
  # Two libraries take the object; through one target it is compiled once.
  add_custom_target(tachy_cuda_kernels DEPENDS ${kernels})
  add_dependencies(tachy_cuda_device tachy_cuda_kernels)
  list(APPEND objects ${kernels})
  set(cuda_runtime CUDA::cudart_static)
else()
  add_library(tachy_cuda_device OBJECT cuda/device/absent.cpp)
endif()
target_link_libraries(tachy_cuda_device PRIVATE tachy_options tachy_dependencies)
list(APPEND objects $<TARGET_OBJECTS:tachy_cuda_device>)
