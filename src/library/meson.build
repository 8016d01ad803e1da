sources += files('access.c', 'resources.c', 'plain.c', 'create.c', 'element.c', 'image.c', 'packed.c', 'print.c', 'rows.c', 'sparse.c', 'spellings.c', 'top_k.c')
sources += files('formula/cache.c', 'formula/refusal.c', 'formula/run.c')
