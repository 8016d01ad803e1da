sources += embed_cuh.process('keys.cuh', 'sort.cuh', 'sort_layout.h', 'sort_steps.cuh')
sources += files('sort.c')
