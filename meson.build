project(
  'sinter',
  'c',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=debugoptimized', 'default_library=both'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-ffp-contract=off', language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

public_include = include_directories('include')
private_include = include_directories('include', 'src')
subdir('include/sinter')
subdir('src')

sinter_dep = declare_dependency(link_with: libsinter, include_directories: public_include, dependencies: libm)
meson.override_dependency('sinter', sinter_dep)
subdir('packaging')

# Another project wants only the library.
if meson.is_subproject()
  subdir_done()
endif

if get_option('fuzz')
  subdir('tests/fuzz')
  subdir_done()
endif

subdir('tools')
# Defined here so that it is built as build/sinter. Once installed, it finds the library wherever the prefix is.
sinter_tool = executable(
  'sinter',
  tool_sources,
  c_args: '-DSINTER_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [sinter_dep, dependency('threads')],
  install: true,
  install_rpath: get_option('prefix') / get_option('libdir'),
)
subdir('examples')
subdir('tests')
subdir('bench')
