cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

# Each NAME is built from test_NAME.c. Its number says among how many processes its GPU tests are shared: 0 if it has
# none, more than 1 if it compiles hundreds of kernels.
test_programs = {
  'allocations': 0,
  'cases': 2,
  'cpu': 0,
  'cuda_cache': 0,
  'cuda_strategies': 2,
  'cuda_streams': 1,
  'dlpack': 1,
  'errors': 1,
  'files': 1,
  'formula': 1,
  'formula_cache': 1,
  'formula_errors': 0,
  'image': 5,
  'indexing': 8,
  'layers': 2,
  'lifetime': 0,
  'limits': 0,
  'npy': 1,
  'ops': 4,
  'overlap': 1,
  'packed': 3,
  'plain': 0,
  'plans': 1,
  'printing': 1,
  'product_batches': 4,
  'products': 4,
  'random': 1,
  'reductions': 4,
  'resources': 1,
  'rows': 1,
  'shortcuts': 1,
  'sparse_engines': 4,
  'sparse_patterns': 1,
  'sparse': 1,
  'sparse_statements': 6,
  'suite': 4,
  'tensors': 1,
  'threads': 1,
  'trees': 8,
  'types': 2,
  'user_ops': 1,
  'split': 4,
  'epilogues': 8,
}

sinter_headers = declare_dependency(include_directories: public_include, dependencies: libm)
test_support = static_library(
  'test_support',
  files(
    'reference/array.c',
    'reference/generate.c',
    'reference/generate_views.c',
    'reference/model.c',
    'reference/reduce.c',
    'reference/scalar.c',
    'reference/structured.c',
    'reference/term.c',
    'support/checks.c',
    'support/files.c',
    'support/matrices.c',
    'support/numbers.c',
    'support/runner.c',
    'support/samples.c',
    'support/scenarios.c',
    'support/tensors.c',
  ),
  c_args: '-DTEST_HAVE_CUDA=' + have_cuda.to_int().to_string(),
  dependencies: [sinter_headers, cmocka],
)
test_dep = declare_dependency(
  link_with: test_support,
  include_directories: include_directories('.'),
  dependencies: [sinter_dep, cmocka, dependency('threads')],
)
test_env = {'SINTER_CACHE_DIR': meson.current_build_dir() / 'kernel-cache'}
test_settings = {'workdir': meson.project_source_root(), 'timeout': 600}

# Each is a name, a program and its number of processes.
registered = []
foreach name, shards : test_programs
  registered += [[name, executable('test_' + name, 'test_' + name + '.c', dependencies: test_dep), shards]]
endforeach
subdir('faults')

foreach entry : registered
  name = entry[0]
  program = entry[1]
  shards = entry[2]
  suites = ['cpu'] + (name in ['lifetime', 'resources', 'threads'] ? ['threaded'] : [])
  test(name, program, suite: suites, env: test_env + {'SINTER_TEST_DEVICES': 'cpu'}, kwargs: test_settings)
  foreach shard : range(shards)
    shard_env = {'SINTER_TEST_DEVICES': 'cuda', 'SINTER_TEST_SHARD': '@0@/@1@'.format(shard, shards)}
    test('@0@-@1@'.format(name, shard), program, suite: 'cuda', env: test_env + shard_env, kwargs: test_settings)
  endforeach
endforeach

# These run only with `--suite huge`.
huge = executable('test_huge', 'test_huge.c', dependencies: test_dep)
test('huge', huge, suite: 'huge', env: test_env, is_parallel: false, timeout: 3600)

foreach name, dialect : {'gcc': ['c', 'c11'], 'clang': ['c', 'c11'], 'g++': ['c++', 'c++17'], 'clang++': ['c++', 'c++17']}
  compiler = find_program(name, required: false)
  if compiler.found()
    check = find_program('compile/check.sh')
    test('headers-' + name, check, args: [dialect, compiler.full_path()], suite: 'compile', kwargs: test_settings)
  endif
endforeach

tool_test = executable('test_tool', 'test_tool.c', dependencies: test_dep)
foreach device : ['cpu', 'cuda']
  tool_env = test_env + {'SINTER_TEST_DEVICES': device, 'SINTER_BUILD': meson.project_build_root()}
  tested = [sinter_tool, examples['dense'], examples['demo']]
  test('tool-' + device, tool_test, suite: device, env: tool_env, depends: tested, kwargs: test_settings)
endforeach

foreach name, program : examples
  if name not in ['dense', 'demo']
    foreach device : name == 'train_parallel' and not have_nccl ? ['cpu'] : ['cpu', 'cuda']
      test(
        'example-@0@-@1@'.format(name, device),
        find_program('examples.sh'),
        args: [meson.project_build_root(), device, name],
        suite: device,
        env: test_env,
        depends: [program, examples['train'], sinter_tool],
        kwargs: test_settings,
      )
    endforeach
  endif
endforeach

python = find_program('python3', required: false)
# Python can load only a shared library, and only one without a sanitizer.
python_loads_library = python.found() and get_option('default_library') != 'static' and get_option('b_sanitize') == 'none'
if python_loads_library
  shared = get_option('default_library') == 'both' ? libsinter.get_shared_lib() : libsinter
  foreach device, options : {'cpu': ['--count', '2000'], 'cuda': ['--count', '40', '--targets', 'cuda', '--jobs', '4']}
    oracle = ['-m', 'tests.oracle', shared, options]
    test('oracle-' + device, python, args: oracle, suite: device, env: test_env, kwargs: test_settings)
  endforeach
endif

if python.found() and get_option('default_library') != 'static'
  manual_flags = have_cuda ? ['-DHAVE_CUDA'] + cuda_flags : []
  if get_option('b_sanitize') != 'none'
    manual_flags += '-fsanitize=' + get_option('b_sanitize')
  endif
  manual_args = [files('manual.py'), libsinter.full_path(), cc.cmd_array(), manual_flags]
  test('manual', python, args: manual_args, depends: libsinter, suite: 'compile', kwargs: test_settings)
endif

subdir('accuracy')
subdir('embedding')
