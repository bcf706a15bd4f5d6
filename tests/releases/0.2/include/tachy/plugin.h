/* The C interface of plugins. C++ has a more convenient one in tachy/plugin.hpp, and
 * docs/reference/plugins.md explains both.
 *
 * A plugin does not link to Tachy. Each struct begins with its size and only ever grows at the end;
 * TACHY_PLUGIN_ABI changes only if that is not enough. Tachy ignores unknown flags, and refuses an
 * operator that sets an unknown field. */
#ifndef TACHY_PLUGIN_H
#define TACHY_PLUGIN_H

/* NOLINTBEGIN: this is C. */
#include <stddef.h>
#include <stdint.h>

#include "tachy/element_type.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TACHY_PLUGIN_ABI 1

/* The precisions that an operator accepts besides float32. */
enum { TACHY_TAKES_FP16 = 1, TACHY_TAKES_INT16 = 2, TACHY_TAKES_INT8 = 4 };

/* Dense layouts. Channels-last makes axis 1 the innermost, in a tensor of three or more axes. */
enum { TACHY_ROW_MAJOR = 1, TACHY_CHANNELS_LAST = 2 };

typedef struct tachy_tensor {
  size_t size;
  int32_t type; /* Real-valued tensors are TACHY_FLOAT32, _FLOAT16, _INT16 or _UINT8. */
  int32_t rank;
  const int64_t* shape;   /* In ONNX's order of axes, whatever the layout. */
  const int64_t* strides; /* In elements. Null in `infer`. */
  void* data;             /* In `infer`, null unless the tensor is a constant. */
  float scale;            /* A quantized value q stands for (q - zero) * scale. */
  int32_t zero;
} tachy_tensor;

/* One of the three arrays is set; `count` is its length. A list of strings is joined by commas. */
typedef struct tachy_attribute {
  size_t size;
  const char* name;
  const int64_t* integers;
  const float* reals;
  const char* text;
  int64_t count;
  int32_t is_list; /* Distinguishes a list of one number from a scalar. */
} tachy_attribute;

typedef void (*tachy_task)(void* context, int64_t index, int32_t thread);

/* The context passed to an operator's function. It is valid until that function returns. */
typedef struct tachy_call {
  size_t size;
  void* host;
  const tachy_attribute* const* attributes;
  int32_t attribute_count;
  int32_t input_count;
  const tachy_tensor* const* inputs; /* Read-only. Null for an omitted optional input. */

  /* Sets the error message. Call it before returning a nonzero status. */
  void (*fail)(const struct tachy_call*, const char* message);

  /* For `infer`: declare the next output, the operation counts for the ledger, and the scratch
   * memory that `run` needs per thread. */
  void (*add_output)(const struct tachy_call*, int32_t type, int32_t rank, const int64_t* shape);
  void (*set_work)(const struct tachy_call*, int64_t macs, int64_t other_ops);
  void (*set_scratch)(const struct tachy_call*, int64_t bytes);

  /* For `run`. */
  int32_t output_count;
  int32_t threads;
  const tachy_tensor* const* outputs; /* Null for an output that nothing reads. */
  void* const* scratch;               /* One buffer per thread, aligned to 64 bytes. */
  /* Runs `task` for each index below `count` on the session's threads. Tasks may not call it. */
  void (*parallel_for)(const struct tachy_call*, int64_t count, tachy_task task, void* context);
} tachy_call;

/* Applies an element-wise function to a block of floats. `target` may equal `source`. */
typedef void (*tachy_map)(const void* state, const float* source, int64_t source_stride,
                          float* target, int64_t target_stride, int64_t rows, int64_t columns);

/* Indices into `map`, one per instruction set: the architecture's baseline, AVX2, and AVX-512. */
enum { TACHY_MAP_BASELINE, TACHY_MAP_AVX2, TACHY_MAP_AVX512, TACHY_MAP_FORMS = 8 };

/* Functions return 0 for success. Several sessions may call them at once with one state. */
typedef struct tachy_operator {
  size_t size;
  uint32_t abi; /* TACHY_PLUGIN_ABI */
  int32_t version;
  const char* domain;
  const char* name;

  /* Optional: create one node's state from its attributes, and destroy it. */
  int (*create)(const tachy_call*, void** state);
  void (*destroy)(void* state);

  /* An element-wise operator sets at least the baseline entry, and none of the later fields. */
  tachy_map map[TACHY_MAP_FORMS];

  uint32_t takes;   /* TACHY_TAKES_... */
  uint32_t layouts; /* 0 means TACHY_ROW_MAJOR. */
  int32_t has_macs; /* Whether `infer` may report MACs. */
  int (*infer)(const void* state, const tachy_call*);
  int (*run)(const void* state, const tachy_call*);
  /* Optional: `run` on a GPU. Tensors and scratch are in GPU memory. It may only enqueue work on
   * the cudaStream_t, which is captured once and replayed in each run. */
  int (*run_cuda)(const void* state, const tachy_call*, void* stream);
} tachy_operator;

/* The entry point that a plugin library exports: a null-terminated array of its operators. */
__attribute__((visibility("default"))) const tachy_operator* const* tachy_plugin_operators(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
