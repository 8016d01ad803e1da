sources += files('form.c', 'index.c', 'keep.c', 'leaves.c', 'names.c', 'operations.c', 'pool.c', 'reduce.c')
subdir('formula')
