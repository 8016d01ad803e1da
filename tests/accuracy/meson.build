# The sweep's own loops must be vectorised to get through 2^32 inputs.
sweep_flags = ['-march=native', '-mprefer-vector-width=512', '-fno-math-errno', '-fno-trapping-math']
sweep = executable(
  'sweep',
  files('errors.c', 'functions.c', 'inputs.c', 'sweep.c'),
  c_args: cc.get_supported_arguments(sweep_flags),
  include_directories: include_directories('..'),
  dependencies: sinter_dep,
  override_options: ['optimization=3'],
)
test('accuracy', sweep, args: ['-e', '509', 'avx512', 'avx2', 'portable'], suite: 'cpu', kwargs: test_settings)
