sources += embed_cuh.process('sort.cuh', 'sort_layout.h')
sources += files('sort.c')
