sources += files('entries.c', 'packed.c', 'pattern.c', 'shape.c', 'sparse.c', 'storage.c', 'tensor.c', 'view.c')
