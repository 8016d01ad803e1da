sources += files('npy.c', 'npy_header.c', 'output.c')
