sources += files('openblas.c', 'openblas_packed.c')
library_deps += dependency('openblas')

if have_cuda
  sources += files('cublas.c', 'cublaslt.c')
endif
