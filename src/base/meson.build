sources += files('counters.c', 'dtype.c', 'error.c', 'holdings.c', 'ops.c')
