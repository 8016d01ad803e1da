sources += files('counters.c', 'dtype.c', 'error.c', 'ops.c')
