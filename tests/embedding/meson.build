# The tests that need something of a host program's: OpenMP, the CUDA runtime, a profiler, Python or a build system.
host_programs = {'log': []}
host_tools = []

openmp = dependency('openmp', required: false)
if openmp.found()
  host_programs += {'openmp': [openmp, dependency('openblas')]}
endif

cudart = cc.find_library('cudart', dirs: cuda_rpath == '' ? [] : [cuda_rpath], required: false)
if have_cuda and cudart.found()
  host_programs += {'cuda_runtime': [cuda_headers, cudart]}
endif

if have_nvtx
  host_tools += shared_module('nvtx_tool', 'nvtx_tool.c', dependencies: cuda_headers)
endif

foreach name, extra : host_programs
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: [test_dep, extra], build_rpath: cuda_rpath)
  profiler = name == 'log' and have_nvtx ? {'NVTX_INJECTION64_PATH': host_tools[0].full_path()} : {}
  foreach device : name == 'cuda_runtime' ? ['cuda'] : ['cpu', 'cuda']
    env = test_env + profiler + {'SINTER_TEST_DEVICES': device}
    test(name + '-' + device, program, suite: device, env: env, depends: host_tools, kwargs: test_settings)
  endforeach
endforeach

if python_loads_library
  foreach peer, device : {'numpy': 'cpu', 'torch-cuda': 'cuda'}
    binding = ['-m', 'tests.embedding.binding', shared, peer]
    test('binding-' + peer, python, args: binding, suite: device, env: test_env, kwargs: test_settings)
  endforeach
endif

# packaging.sh builds this itself. The linters need its flags.
executable('consumer', 'consumer/main.c', dependencies: sinter_dep, build_by_default: false)

# These run only with `--suite packaging`.
foreach name : ['installed', 'subproject']
  arguments = [name, meson.project_build_root()]
  installed = [sinter_tool] + (get_option('default_library') == 'both' ? [libsinter.get_static_lib()] : [])
  test(name, find_program('packaging.sh'), args: arguments, suite: 'packaging', depends: installed, timeout: 1800)
endforeach
add_test_setup('default', exclude_suites: ['packaging', 'huge'], is_default: true)
