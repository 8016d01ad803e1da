sources += files(
  'input.c',
  'kaldi_read.c',
  'kaldi_write.c',
  'load.c',
  'mtx_read.c',
  'mtx_write.c',
  'dlpack.c', 'npy.c',
  'npy_header.c',
  'output.c',
  'text.c',
)
