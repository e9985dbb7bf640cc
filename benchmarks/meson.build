# NAME stands for NAME.cpp. A benchmark that needs more is a dictionary in this list:
#   name   NAME
#   needs  keys of optional_dependencies; the benchmark is skipped when one is absent
benchmarks = [
  'branches',
  {'name': 'embedding_rnn', 'needs': ['xsimd']},
  'growth',
  {'name': 'lstm', 'needs': ['xsimd']},
  {'name': 'matrix_product', 'needs': ['blas']},
  {'name': 'pendulum', 'needs': ['xsimd']},
  {'name': 'small_jacobian', 'needs': ['ceres']},
  {'name': 'threads', 'needs': ['openmp']},
]

benchmark_args = ['-DLOOPGRAD_SOURCE_DIR="@0@"'.format(meson.project_source_root())]
# The hand-written versions call AVX-512 intrinsics, inside which g++ 12 warns.
if cpp.get_id() == 'gcc'
  benchmark_args += ['-Wno-uninitialized', '-Wno-maybe-uninitialized']
endif
if get_option('codipack') != ''
  benchmark_args += '-isystem' + get_option('codipack')
endif
benchmark_dep = declare_dependency(include_directories: '.', compile_args: benchmark_args, dependencies: loopgrad_dep)

foreach entry : benchmarks
  settings = '@0@'.format(entry).startswith('{') ? entry : {'name': entry}
  dependencies = [benchmark_dep]
  missing = []
  foreach need : settings.get('needs', [])
    dependencies += optional_dependencies[need]
    missing += optional_dependencies[need].found() ? [] : need
  endforeach
  if missing.length() > 0
    message('Skipping the benchmark', settings['name'], 'which needs', ', '.join(missing))
    continue
  endif
  executable(settings['name'], settings['name'] + '.cpp', dependencies: dependencies)
endforeach
