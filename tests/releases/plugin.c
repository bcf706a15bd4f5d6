/* An activation and a layer, for a release's own headers. */
#include <tachy/plugin.h>

static void halve(const void* state, const float* source, int64_t source_stride, float* target,
                  int64_t target_stride, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      target[row * target_stride + column] = source[row * source_stride + column] / 2;
    }
  }
}

static int infer(const void* state, const tachy_call* call) {
  call->add_output(call, TACHY_FLOAT32, call->inputs[0]->rank, call->inputs[0]->shape);
  return 0;
}

static void shift_one(void* context, int64_t index, int32_t thread) {
  const tachy_call* call = context;
  const float* source = call->inputs[0]->data;
  ((float*)call->outputs[0]->data)[index] = source[index] + call->attributes[0]->reals[0];
}

static int shift(const void* state, const tachy_call* call) {
  int64_t count = 1;
  for (int axis = 0; axis < call->inputs[0]->rank; ++axis) count *= call->inputs[0]->shape[axis];
  call->parallel_for(call, count, shift_one, (void*)call);
  return 0;
}

const tachy_operator* const* tachy_plugin_operators(void) {
  static const tachy_operator first = {sizeof first, TACHY_PLUGIN_ABI, 1,
                                       "released",   "Halve",          .map = {halve}};
  static const tachy_operator second = {sizeof second, TACHY_PLUGIN_ABI, 1,           "released",
                                        "Shift",       .infer = infer,   .run = shift};
  static const tachy_operator* const list[] = {&first, &second, NULL};
  return list;
}
