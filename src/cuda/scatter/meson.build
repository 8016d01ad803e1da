sources += embed_cuh.process('scatter_apply.cuh', 'scatter_layout.h', 'scatter_sort.cuh')
sources += files('scatter.c')
