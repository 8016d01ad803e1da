# The benchmark's workers in C and C++. `./run bench` builds them and drives them from Python.
if get_option('bench').disabled()
  subdir_done()
endif

bench_worker = static_library('worker', files('native/operands.c', 'native/worker.c'), dependencies: sinter_dep)

have_cusparse = have_cuda and cc.has_header('cusparse.h', dependencies: cuda_headers)

bench_version = ['-DSINTER_VERSION="@0@"'.format(meson.project_version())]
bench_dependencies = [sinter_dep, dependency('openblas'), cuda_headers, cc.find_library('dl', required: false)]

bench_libraries = static_library(
  'libraries',
  'native/libraries_cpu.c',
  have_cuda ? files('native/libraries_cuda.c', '../src/cuda/symbols.c') : files('native/libraries_absent.c'),
  include_directories: private_include,
  dependencies: bench_dependencies,
)

executable(
  'sinter-bench',
  files('native/floors.c', 'native/main.c', 'native/rows.c'),
  have_cusparse ? files('native/with_cusparse.c') : [],
  c_args: bench_version + (have_cusparse ? ['-DBENCH_HAVE_CUSPARSE'] : []),
  include_directories: private_include,
  link_with: [bench_libraries, bench_worker],
  dependencies: bench_dependencies,
  build_rpath: cuda_rpath,
)

# The wide sweep loads this from Python.
shared_library(
  'sweep',
  files('native/files.c', 'native/sweep.c'),
  c_args: bench_version,
  link_with: [bench_libraries, bench_worker],
  dependencies: bench_dependencies,
  build_rpath: cuda_rpath,
)

eigen = dependency('eigen3', required: false, method: 'pkg-config', include_type: 'system')
if eigen.found() and add_languages('cpp', required: false, native: false)
  executable(
    'eigen-bench',
    'native/eigen.cpp',
    # GCC finds false uses of uninitialised values in Eigen's AVX-512 code.
    cpp_args: ['-march=native', '-DNDEBUG', '-fno-math-errno']
    + meson.get_compiler('cpp').get_supported_arguments('-Wno-maybe-uninitialized', '-Wno-uninitialized'),
    link_with: bench_worker,
    dependencies: [sinter_dep, eigen, dependency('openmp', language: 'cpp', required: false)],
    override_options: ['optimization=3', 'debug=false', 'cpp_std=c++17'],
    build_by_default: false,
  )
endif

executable('sinter-scaling', files('scaling/main.c', 'scaling/memory.c', 'scaling/planning.c'), dependencies: sinter_dep)
