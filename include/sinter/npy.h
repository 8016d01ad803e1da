// NumPy's .npy files. Messages start with the file's name.
#ifndef SINTER_NPY_H
#define SINTER_NPY_H

#include <sinter/tensor.h>

// Reads a file or pipe of version 1, 2 or 3, in either byte order and either axis order, into a row-major tensor for
// sn_free. A failure gives a tensor that carries it. i8, i16 and u16 become i32; u32 and u64 become i64, and a u64 too
// large for that is an error. Complex numbers, text, dates, records and objects are refused.
SN_API sn_tensor sn_load_npy(const char *path, sn_device device);

// Writes any dense tensor, on any device. NumPy has no bf16, so that is written as f32. A file is replaced only once
// the new one is complete; a pipe or a device is written directly.
SN_API SN_CHECKED sn_status sn_save_npy(const char *path, sn_tensor tensor);

#endif
