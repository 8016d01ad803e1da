sources += files('shape.c', 'tensor.c', 'view.c')
