sources += files('access.c', 'create.c', 'image.c', 'print.c', 'rows.c', 'spellings.c')
