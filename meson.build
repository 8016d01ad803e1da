project(
  'sinter',
  'c',
  version: '0.1.0',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=3', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-ffp-contract=off', language: 'c')

public_include = include_directories('include')
private_include = include_directories('include', 'src')
subdir('include/sinter')
subdir('src')

sinter_dep = declare_dependency(link_with: libsinter, include_directories: public_include, dependencies: libm)
import('pkgconfig').generate(libsinter, description: 'Lazy array expressions for C, fused for CUDA and SIMD')

subdir('tools')
subdir('examples')
subdir('tests')
subdir('bench')
