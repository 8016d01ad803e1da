// The binary form of a Kaldi object: a marker, a token such as "FM ", each size as a byte 4 and an int32, and the
// values. Numbers have the machine's byte order.
#ifndef SN_IO_KALDI_H
#define SN_IO_KALDI_H

#define SN_KALDI_MARKER "\0B"
enum { SN_KALDI_MARKER_BYTES = 2, SN_KALDI_TOKEN_BYTES = 3 };

// A token's first letter is F for f32 or D for f64. Its second is one of these, and its third a space.
typedef enum sn_kaldi_kind { SN_KIND_VECTOR = 'V', SN_KIND_MATRIX = 'M', SN_KIND_PACKED = 'P' } sn_kaldi_kind;

#endif
