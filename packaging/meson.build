install_subdir('../include/loopgrad', install_dir: get_option('includedir'))

import('pkgconfig').generate(
  name: 'loopgrad',
  description: 'Compile-time automatic differentiation through loops, with sparse gradients',
  extra_cflags: feature_macros,
  # -isystem /usr/include would break the standard library's #include_next.
  libraries: [boost.as_system('non-system'), xsimd, blas, openmp],
  install_dir: get_option('datadir') / 'pkgconfig',
)

cmake_directory = get_option('datadir') / 'cmake' / 'loopgrad'
foreach name : ['loopgradConfig.cmake', 'loopgradConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: {
      'VERSION': meson.project_version(),
      'PACKAGE_DIR': get_option('prefix') / cmake_directory,
      'INCLUDE_DIR': get_option('prefix') / get_option('includedir'),
      'DEFINITIONS': ' '.join(feature_macros),
      'WITH_XSIMD': xsimd.found().to_int(),
      'WITH_BLAS': blas.found().to_int(),
      'WITH_OPENMP': openmp.found().to_int(),
    },
    install_dir: cmake_directory,
  )
endforeach
