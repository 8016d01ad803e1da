public_headers = files(
  'each.h',
  'expr.h',
  'formula.h',
  'index.h',
  'list.h',
  'op.h',
  'plan.h',
  'reduce.h',
  'run.h',
  'runtime.h',
  'sinter.h',
  'status.h',
  'tensor.h',
  'view.h',
)
install_headers(public_headers, subdir: 'sinter')
