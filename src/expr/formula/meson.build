sources += files(
  'arrays.c',
  'builder.c',
  'call.c',
  'caret.c',
  'function.c',
  'lexer.c',
  'meanings.c',
  'operators.c',
  'parser.c',
  'reductions.c',
  'resolve.c',
  'subscript.c',
)
