/* A plugin in plain C. Its operators copy their input, and say which type they were given. */
#include <stdlib.h>
#include <string.h>
#include <tachy/plugin.h>

#ifndef ABI
#define ABI TACHY_PLUGIN_ABI
#endif
#ifndef VERSION
#define VERSION 1
#endif

/* The second output is the input's type. */
static int infer(const void* state, const tachy_call* call) {
  const int64_t one = call->attribute_count > 0 ? call->attributes[0]->integers[0] : 1;
  call->add_output(call, TACHY_FLOAT32, call->inputs[0]->rank, call->inputs[0]->shape);
  call->add_output(call, 7, 1, &one);
  return 0;
}

static int run(const void* state, const tachy_call* call) {
  const tachy_tensor* input = call->inputs[0];
  const tachy_tensor* output = call->outputs[0];
  int64_t count = 1;
  for (int axis = 0; axis < input->rank; ++axis) count *= input->shape[axis];
  if (input->type == TACHY_FLOAT32 && *(float*)input->data == 13) {
    call->fail(call, "thirteen is unlucky");
    return 1;
  }
  if (output->type != input->type) return 2;
  if (input->type == TACHY_UINT8) {
    for (int64_t at = 0; at < count; ++at) {
      const float real = (((uint8_t*)input->data)[at] - input->zero) * input->scale;
      const float code = real / output->scale + output->zero + 0.5f;
      ((uint8_t*)output->data)[at] = code < 0 ? 0 : code > 255 ? 255 : (uint8_t)code;
    }
  } else {
    memcpy(output->data, input->data, count * (input->type == TACHY_FLOAT16 ? 2 : 4));
  }
  if (call->output_count > 1) *(int64_t*)call->outputs[1]->data = input->type;
  return 0;
}

#define PROBE(NAME, TAKES)                           \
  {sizeof(tachy_operator),                           \
   ABI,                                              \
   VERSION,                                          \
   "probe",                                          \
   NAME,                                             \
   .takes = TAKES,                                   \
   .layouts = TACHY_ROW_MAJOR | TACHY_CHANNELS_LAST, \
   .infer = infer,                                   \
   .run = run}

const tachy_operator* const* tachy_plugin_operators(void) {
  static const tachy_operator wide = PROBE("Wide", 0);
  static const tachy_operator narrow = PROBE("Narrow", TACHY_TAKES_FP16 | TACHY_TAKES_INT8);
  static const tachy_operator* const list[] = {&wide, &narrow, NULL};
  return list;
}
