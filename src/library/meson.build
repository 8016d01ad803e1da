sources += files('image.c', 'rows.c')
