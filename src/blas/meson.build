sources += files('openblas.c')
library_deps += dependency('openblas')

if have_cuda
  sources += files('cublas.c')
endif
