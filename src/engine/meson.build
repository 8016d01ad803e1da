sources += files('kernel.c', 'patterns.c')
