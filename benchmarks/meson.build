# NAME stands for NAME.cpp, and is followed by the keys of `libraries` without which it is skipped.
benchmarks = {
  'branches': [],
  'dynamics': [],
  'embedding_rnn': ['xsimd'],
  'families': [],
  'growth': [],
  'lstm': ['xsimd'],
  'matrix_product': ['blas'],
  'ode_fit': ['cvodes'],
  'pendulum': ['xsimd'],
  'small_jacobian': ['ceres'],
  'threads': ['openmp'],
}

benchmark_args = ['-DLOOPGRAD_SOURCE_DIR="@0@"'.format(meson.project_source_root())]
# The hand-written versions call AVX-512 intrinsics, inside which g++ 12 warns.
if cpp.get_id() == 'gcc'
  benchmark_args += ['-Wno-uninitialized', '-Wno-maybe-uninitialized']
endif
if get_option('codipack') != ''
  benchmark_args += '-isystem' + get_option('codipack')
endif
benchmark_dep = declare_dependency(include_directories: '.', compile_args: benchmark_args, dependencies: loopgrad_dep)

foreach name, needs : benchmarks
  dependencies = [benchmark_dep]
  missing = []
  foreach need : needs
    dependencies += optional_dependencies[need]
    missing += absent_packages[need]
  endforeach
  if missing.length() > 0
    message('Skipping the benchmark', name, 'which needs', ' '.join(missing))
    continue
  endif
  executable(name, name + '.cpp', dependencies: dependencies)
endforeach

# Its script compiles a program with Eigen, for comparison.
if not eigen.found()
  message('Skipping part of the benchmark compile_cost which needs', absent_packages['eigen'][0])
endif
