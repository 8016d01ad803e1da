// The header of a .npy file: a magic string, a version, a length, and a Python dictionary that describes the elements.
#ifndef SN_IO_NPY_HEADER_H
#define SN_IO_NPY_HEADER_H

#include <stdio.h>

#include <sinter/tensor.h>

// One of NumPy's element types, and the dtype that it loads as.
typedef struct sn_npy_type {
    char kind; // 'f', 'i', 'u' or 'b'
    unsigned char size;
    sn_dtype dtype;
} sn_npy_type;

typedef struct sn_npy_header {
    sn_npy_type type;
    bool swapped; // the byte order is not this machine's
    bool fortran_order;
    int rank;
    int64_t shape[SN_MAX_RANK];
} sn_npy_header;

// Reads up to the first element, and checks the shape. Messages do not name the file.
sn_status sn_npy_read_header(FILE *file, sn_npy_header *header);

// Writes the header for a tensor's elements in row-major order. Its dtype is not bf16.
void sn_npy_write_header(FILE *file, const sn_tensor *tensor);

#endif
