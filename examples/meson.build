# NAME stands for NAME.cpp, which is also run as a test. Its settings are:
#   needs      keys of `libraries`; the example is skipped when one is absent
#   test_args  its arguments when it runs as a test
#   script     a Python test that is given the program, in place of a plain run
#   mpi_macro  is defined when MPI is found, and the script then runs once more, with mpirun
#   long       true when it is so slow to compile that a plain `./run test` leaves it out
#   optimize   true when it is too slow to run unoptimised, even as a test
examples = {
  'first': {},
  'language_model': {
    'needs': ['json'],
    'script': 'language_model/check.py',
    'mpi_macro': 'LANGUAGE_MODEL_MPI',
    'optimize': true,
  },
  'kalman': {'script': 'support/check_series.py'},
  'lotka_volterra': {},
  'greeks': {'test_args': ['200000', '2']},
  'cart_pole': {},
  'quadrotor': {'needs': ['ipopt'], 'long': true},
  'bessel': {},
  'censored_regression': {},
  'learning_rate': {},
  'conductivity': {'needs': ['eigen'], 'optimize': true, 'long': true},
  'rotation': {'needs': ['ceres']},
}

foreach name, settings : examples
  suites = settings.get('long', false) ? ['examples', 'long'] : ['examples']
  dependencies = [loopgrad_dep]
  missing = []
  foreach need : settings.get('needs', [])
    dependencies += optional_dependencies[need]
    missing += absent_packages[need]
  endforeach
  if missing.length() > 0
    message('Skipping the example', name, 'which needs', ' '.join(missing))
    test('examples_' + name, python, args: skip_arguments + missing, suite: suites)
    continue
  endif

  macros = ['-DLOOPGRAD_SOURCE_DIR="@0@"'.format(meson.project_source_root())]
  with_mpi = 'mpi_macro' in settings and mpi.found()
  if with_mpi
    macros += '-D' + settings['mpi_macro']
    dependencies += mpi
  endif
  too_slow = settings.get('optimize', false) and get_option('optimization') == '0'
  program = executable(
    name,
    name + '.cpp',
    cpp_args: macros,
    dependencies: dependencies,
    override_options: too_slow ? ['optimization=1'] : [],
  )

  command = 'script' in settings ? python : program
  arguments = 'script' in settings ? [files(settings['script']), program] : settings.get('test_args', [])
  test(
    'examples_' + name,
    command,
    args: arguments,
    suite: suites,
    timeout: test_timeout,
    workdir: meson.current_build_dir(),
  )
  if with_mpi and mpirun.found()
    test(
      f'examples_@name@_mpi',
      command,
      args: [arguments, mpirun.full_path()],
      env: mpi_environment,
      suite: suites,
      timeout: test_timeout,
      is_parallel: false,
    )
  endif
endforeach
