libm = cc.find_library('m')

# Each folder adds to these.
sources = []
library_deps = [libm, dependency('threads')]
library_parts = []
# A statement's fixed cost is a few dozen nanoseconds, so calls and thread-local reads must be direct. Merging pairs of
# words into vectors would stall on the stores that have just written them, which costs as much again.
library_args = cc.get_supported_arguments(
  '-ftls-model=initial-exec',
  '-fno-semantic-interposition',
  '-fno-plt',
  '-fno-tree-slp-vectorize',
)

# A subproject follows its parent's build type, which by default does not optimise at all.
if meson.is_subproject() and get_option('optimization') in ['0', 'g']
  library_args += '-O2'
endif

foreach folder : ['base', 'engine', 'cpu', 'cuda', 'blas', 'tensor', 'expr', 'plan', 'library', 'io']
  subdir(folder)
endforeach

libsinter = library(
  'sinter',
  sources,
  c_args: library_args,
  link_args: cc.get_supported_link_arguments('-Wl,-Bsymbolic-functions', '-Wl,-z,nodelete'),
  link_whole: library_parts,
  build_rpath: cuda_rpath,
  install_rpath: cuda_rpath,
  dependencies: library_deps,
  include_directories: private_include,
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
)
