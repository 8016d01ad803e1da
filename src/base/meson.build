sources += files('counters.c', 'dtype.c', 'error.c', 'holdings.c', 'locks.c', 'ops.c')
