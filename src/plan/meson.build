sources += files('arena.c', 'binding.c', 'cache.c', 'execute.c', 'explain.c', 'formula.c', 'formula_cache.c',
                 'formula_refusal.c', 'graph/analyse.c', 'graph/build.c', 'graph/elementwise.c', 'graph/indexing.c',
                 'graph/layouts.c', 'graph/products.c', 'graph/reductions.c', 'graph/sample.c', 'graph/scalars.c',
                 'graph/statistics.c', 'graph/terms.c', 'graph/views.c', 'graph/windows.c', 'lower/emit.c',
                 'lower/finish.c', 'lower/index_map.c', 'lower/lower.c', 'lower/memory.c', 'lower/moves.c',
                 'lower/seams.c', 'lower/values.c', 'numbers.c', 'overlap.c', 'packing.c', 'prepared.c', 'run.c', 'runner.c',
                 'schedule/finish.c', 'schedule/kernels.c', 'schedule/pieces.c', 'schedule/products.c',
                 'schedule/scatter.c', 'schedule/schedule.c', 'traffic.c', 'watch.c', 'schedule/sparse.c', )
