# Only the toolkit's headers are needed to build. Its libraries are loaded at run time, from cuda_rpath if not elsewhere.
cuda_option = get_option('cuda')
have_cuda = false
cuda_rpath = ''
cuda_flags = []

if not cuda_option.disabled()
  fs = import('fs')
  nvcc = find_program('nvcc', required: false)
  toolkits = nvcc.found() ? [fs.parent(fs.parent(nvcc.full_path()))] : []
  foreach toolkit : get_option('toolkit') != '' ? [get_option('toolkit')] : toolkits + ['/usr/local/cuda']
    # The compiler searches /usr/include itself, and naming it would upset #include_next.
    flags = toolkit == '/usr' ? [] : ['-isystem', toolkit / 'include']
    if not have_cuda and fs.exists(toolkit / 'include/nvrtc.h') and fs.exists(toolkit / 'include/cublas_v2.h')
      have_cuda = cc.get_define('CUDA_VERSION', prefix: '#include <cuda.h>', args: flags).version_compare('>=12040')
      cuda_flags = have_cuda ? flags : []
      cuda_rpath = have_cuda and toolkit != '/usr' ? toolkit / 'lib64' : ''
    endif
  endforeach
endif
cuda_headers = declare_dependency(compile_args: cuda_flags)
cuda_option.require(have_cuda, error_message: 'no CUDA toolkit of version 12.4 or later was found: set -Dtoolkit')
summary('CUDA', have_cuda, bool_yn: true)

have_nvtx = have_cuda and cc.has_header('nvtx3/nvToolsExt.h', dependencies: cuda_headers)
sources += files(have_nvtx ? 'ranges.c' : '../base/no_ranges.c')

if not have_cuda
  sources += files('absent.c')
  subdir_done()
endif

library_args += '-DSN_HAVE_CUDA'
library_deps += [cuda_headers, cc.find_library('dl', required: false)]

# embed_cuh.process('NAME.cuh') defines `const char sn_NAME_cuh[]`, the file's text.
embed_cuh = generator(
  executable('embed', 'embed.c', native: true),
  output: '@BASENAME@_cuh.c',
  arguments: ['@INPUT@', '@OUTPUT@', '@BASENAME@'],
)
sources += embed_cuh.process(
  'device/access.cuh',
  'device/math_h.cuh',
  'device/ops.cuh',
  'device/random.cuh',
  'device/team.cuh',
  'device/types.cuh',
)

subdir('scatter')
subdir('sort')
subdir('sparse')
sources += files(
  'compiler.c',
  'disk_cache.c',
  'driver.c',
  'emit.c',
  'engine.c',
  'fault.c',
  'generate/address.c',
  'generate/arguments.c',
  'generate/body.c',
  'generate/generate.c',
  'kernel_set.c',
  'link.c',
  'memory.c',
  'module.c',
  'program.c',
  'queue.c',
  'replay.c',
  'strategy/maps.c',
  'strategy/paths.c',
  'strategy/reductions.c',
  'strategy/strategy.c',
  'strategy/sweeps.c',
  'strategy/turned.c',
  'symbols.c',
  'text.c',
)

subdir('product')
