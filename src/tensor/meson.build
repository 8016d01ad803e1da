sources += files('shape.c', 'storage.c', 'tensor.c', 'view.c')
