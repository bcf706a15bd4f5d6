// The very sources that nvcc compiles.

#include "cuda/device/launch.cu"
#include "cuda/offset_plugin.cu"
