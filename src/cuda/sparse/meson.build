sources += files('classes.c', 'engine.c', 'patterns.c', 'shape.c', 'terms.c')
sources += embed_cuh.process(
  'pattern_layout.h',
  'pattern_make.cuh',
  'pattern_survey.cuh',
  'pattern_walks.cuh',
  'sparse_layout.h',
  'sparse_product.cuh',
  'sparse_terms.cuh',
)
