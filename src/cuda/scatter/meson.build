sources += embed_cuh.process(
  'scatter_apply.cuh',
  'scatter_atomic.cuh',
  'scatter_cells.cuh',
  'scatter_lasts.cuh',
  'scatter_layout.h',
  'scatter_points.cuh',
  'scatter_search.cuh',
  'scatter_share.cuh',
  'scatter_slots.cuh',
  'scatter_sorted.cuh',
)
sources += files('kernels.c', 'scatter.c')
