# How other builds find an installed Sinter.

# A program that is linked statically loads NVRTC and cuBLAS itself, so it needs the toolkit's folder too.
import('pkgconfig').generate(
  libsinter,
  description: 'Lazy array expressions for C, fused for CUDA and SIMD',
  libraries: libm,
  libraries_private: cuda_rpath == '' ? [] : ['-Wl,-rpath,' + cuda_rpath],
)

if get_option('default_library') != 'static'
  foreach name : ['sinter-config.cmake', 'sinter-config-version.cmake']
    configure_file(
      input: name + '.in',
      output: name,
      configuration: {
        'version': meson.project_version(),
        'libdir': get_option('prefix') / get_option('libdir'),
        'includedir': get_option('prefix') / get_option('includedir'),
      },
      install_dir: get_option('libdir') / 'cmake/sinter',
    )
  endforeach
endif
