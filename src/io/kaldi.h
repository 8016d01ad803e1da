// The binary form of a Kaldi object: a marker, a token such as "FM ", each size as a byte 4 and an int32, and the
// values. Numbers have the machine's byte order.
#ifndef SN_IO_KALDI_H
#define SN_IO_KALDI_H

#include <stdio.h>

#include <sinter/tensor.h>

#define SN_KALDI_MARKER "\0B"
enum { SN_KALDI_MARKER_BYTES = 2, SN_KALDI_TOKEN_BYTES = 3 };

// A token's first letter is F for f32 or D for f64. Its second is one of these, and its third a space.
typedef enum sn_kaldi_kind { SN_KIND_VECTOR = 'V', SN_KIND_MATRIX = 'M', SN_KIND_PACKED = 'P' } sn_kaldi_kind;

// A compressed matrix has the token "CM ", "CM2 " or "CM3 ". Each coding is named by the character after the M.
typedef enum sn_kaldi_coding {
    SN_CODING_COLUMNS = ' ',   // a byte a value, on a scale of three straight spans that each column has for itself
    SN_CODING_TWO_BYTES = '2', // evenly spaced values, a row after another
    SN_CODING_ONE_BYTE = '3',
} sn_kaldi_coding;

// The token is followed by two floats, and by two int32 without their byte 4.
typedef struct sn_kaldi_compressed {
    sn_kaldi_coding coding;
    float least, range;
    int64_t rows, columns;
} sn_kaldi_compressed;

// Reads the rest of the file into an f32 matrix, as an sn_reader does.
sn_status sn_kaldi_read_compressed(FILE *file, const sn_kaldi_compressed *header, sn_tensor *stored);

#endif
