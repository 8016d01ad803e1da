sources += embed_cuh.process(
  'scatter_apply.cuh',
  'scatter_atomic.cuh',
  'scatter_layout.h',
  'scatter_points.cuh',
)
sources += files('scatter.c')
