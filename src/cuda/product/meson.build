sources += files('costs.c', 'fuser.c', 'pointwise.c', 'recipe.c', 'source.c', 'tiling.c')
sources += embed_cuh.process(
  'align.cuh',
  'block.cuh',
  'decide.cuh',
  'hopper.cuh',
  'layout.h',
  'multiply.cuh',
  'parts.cuh',
  'patch.cuh',
  'planes.cuh',
  'result.cuh',
  'ring.cuh',
  'scheme.cuh',
  'simple.cuh',
  'survey.cuh',
  'tiled.cuh',
  'tiles.cuh',
)
