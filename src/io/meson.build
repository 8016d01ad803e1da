sources += files(
  'decimal.c',
  'dlpack.c',
  'input.c',
  'kaldi_read.c',
  'kaldi_write.c',
  'load.c',
  'mtx_read.c',
  'mtx_write.c',
  'npy.c',
  'npy_header.c',
  'output.c',
  'scanner.c',
)
