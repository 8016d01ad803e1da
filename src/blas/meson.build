if have_cuda
  sources += files('cublas.c')
endif
