// NumPy's .npy, Matrix Market and Kaldi files. Messages start with the file's name.
//
// A load reads a file or a pipe into a tensor for sn_free, or gives a tensor that carries its error. A save takes a
// tensor on any device. It replaces a file only once the new one is complete, and writes a pipe or a device directly.
// Text has as many digits as give the same values back.
#ifndef SINTER_FILES_H
#define SINTER_FILES_H

#include <sinter/tensor.h>

// A load's `dtype` is SN_F32, SN_F64, or this for what the file holds. That is f64 for text, but i64 for a Matrix
// Market array of integers.
#define SN_AS_STORED (-1)

// Reads a .npy, Matrix Market or Kaldi file as it is stored. Its first bytes decide which it is.
SN_API sn_tensor sn_load(const char *path, sn_device device);

// Reads version 1, 2 or 3, in either byte order and either axis order, into a row-major tensor. i8, i16 and u16 become
// i32; u32 and u64 become i64, and a u64 too large for that is an error. Complex numbers, text, dates, records and
// objects are refused.
SN_API sn_tensor sn_load_npy(const char *path, sn_device device);

// Writes a dense tensor. NumPy has no bf16, so that is written as f32.
SN_API SN_CHECKED sn_status sn_save_npy(const char *path, sn_tensor tensor);

// A coordinate file gives a sorted CSR matrix, and an array a dense one. Both halves of a symmetric or skew-symmetric
// matrix are filled in. Complex matrices are refused.
SN_API sn_tensor sn_load_mtx(const char *path, sn_device device, int dtype);

// Writes a sparse matrix as coordinates, and any other as an array. A vector becomes one column.
SN_API SN_CHECKED sn_status sn_save_mtx(const char *path, sn_tensor matrix);

// What a Kaldi file must hold. Files do not say whether a packed matrix is symmetric or triangular.
typedef enum sn_kaldi_object {
    SN_KALDI_ANY, // whatever the file's token says, or the lines of its text; a packed matrix is taken as symmetric
    SN_KALDI_VECTOR,
    SN_KALDI_MATRIX,
    SN_KALDI_SYMMETRIC,  // gives SN_PACKED
    SN_KALDI_TRIANGULAR, // gives SN_PACKED_LOWER
} sn_kaldi_object;

// Reads one object, binary or text. A compressed matrix is expanded to f32. Archives are refused.
SN_API sn_tensor sn_load_kaldi(const char *path, sn_device device, int dtype, sn_kaldi_object object);

// Writes a vector, a dense matrix, or an SN_PACKED or SN_PACKED_LOWER one. Kaldi has only f32 and f64: i32 and i64 are
// written as f64, and the other dtypes as f32.
typedef enum sn_kaldi_mode { SN_KALDI_BINARY, SN_KALDI_TEXT } sn_kaldi_mode;
SN_API SN_CHECKED sn_status sn_save_kaldi(const char *path, sn_tensor tensor, sn_kaldi_mode mode);

#endif
