sources += files('kernel.c')
