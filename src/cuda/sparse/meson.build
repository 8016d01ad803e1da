sources += files('classes.c', 'engine.c', 'shape.c')
sources += embed_cuh.process('sparse_layout.h', 'sparse_product.cuh')
