# These programs link the static library, with its requests to the system sent through wrappers.
if get_option('default_library') == 'shared'
  subdir_done()
endif

wrapped = [
  'aligned_alloc', 'calloc', 'closedir', 'fclose', 'fdopen', 'fdopendir', 'fopen64', 'free', 'fsync', 'malloc', 'mkdir',
  'mmap64', 'newlocale', 'open_memstream', 'pthread_create', 'realloc', 'reallocarray', 'rename',
  'renameat', 'strdup', 'tsearch', 'write',
]
wrappers = files('host.c', 'injection.c')
if have_cuda
  wrapped += ['dlopen', 'dlsym']
  wrappers += files('device.c', 'null_gpu.c')
endif

injection_dep = declare_dependency(
  link_whole: static_library('injection', wrappers, include_directories: '..', dependencies: [sinter_headers, cuda_headers]),
  link_with: [test_support, get_option('default_library') == 'both' ? libsinter.get_static_lib() : libsinter],
  link_args: '-Wl,--wrap=' + ',--wrap='.join(wrapped),
  include_directories: '..',
  dependencies: [sinter_headers, cmocka, dependency('threads')],
)

on_null_gpu = {}
foreach name, shards : {'exhaustion': 8, 'missing': 1, 'full_disk': 1}
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: injection_dep, build_rpath: cuda_rpath)
  registered += [[name, program, shards]]
  if name == 'exhaustion'
    on_null_gpu += {name: [program, '*']}
  endif
endforeach

if have_cuda
  program = executable('test_threads', '../test_threads.c', dependencies: injection_dep)
  on_null_gpu += {'threads': [program, 'test_every_scenario*']}
  foreach name, entry : on_null_gpu
    env = {
      'SINTER_CACHE_DIR': meson.current_build_dir() / 'null-kernel-cache',
      'SINTER_TEST_DEVICES': 'cuda',
      'SINTER_TEST_NULL_GPU': '1',
      'SINTER_TEST_ONLY': entry[1],
    }
    test(name + '-null-gpu', entry[0], suite: ['cpu'] + (name == 'threads' ? ['threaded'] : []), env: env, kwargs: test_settings)
  endforeach
endif
