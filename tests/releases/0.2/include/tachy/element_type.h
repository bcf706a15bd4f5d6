/* The types of a tensor's elements in the C interfaces. They have ONNX's numbers. */
#ifndef TACHY_ELEMENT_TYPE_H
#define TACHY_ELEMENT_TYPE_H

/* NOLINTBEGIN: this is C. */
enum {
  TACHY_FLOAT32 = 1,
  TACHY_UINT8 = 2,
  TACHY_INT8 = 3,
  TACHY_UINT16 = 4,
  TACHY_INT16 = 5,
  TACHY_INT32 = 6,
  TACHY_INT64 = 7,
  TACHY_BOOL = 9,
  TACHY_FLOAT16 = 10,
  TACHY_FLOAT64 = 11,
  TACHY_UINT32 = 12,
  TACHY_UINT64 = 13,
  TACHY_BFLOAT16 = 16
};
/* NOLINTEND */

#endif
