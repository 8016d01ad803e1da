tool_sources = files('bench.c', 'eval.c', 'explain.c', 'fail.c', 'job.c', 'main.c', 'operand.c', 'progress.c')
