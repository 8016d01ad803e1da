sources += embed_cuh.process(
  'scatter_apply.cuh',
  'scatter_atomic.cuh',
  'scatter_layout.h',
  'scatter_points.cuh',
  'scatter_sort.cuh',
)
sources += files('kernels.c', 'scatter.c')
