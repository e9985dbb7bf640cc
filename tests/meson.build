# Each FOLDER/meson.build sets `tests`, a list in which NAME stands for FOLDER/NAME_test.cpp and becomes the program
# FOLDER_NAME. For a test that needs more, it also sets `test_settings` to {NAME: {...}}, with any of:
#   source    its file, if not NAME_test.cpp
#   needs     keys of `libraries`; the test is skipped when one is absent
#   cpp_args  further compiler flags
#   own_main  true when the file defines main
#   long      true when it is so slow to compile that a plain `./run test` leaves it out
#   ranks     a list of process counts, each run under mpirun
untraced_folders = ['data', 'runtime', 'optim', 'io', 'interop']
traced_folders = ['ops', 'control', 'derive', 'passes', 'emit', 'exec', 'random', 'sparsity', 'transform', 'solve', 'gradbench']

test_dep = declare_dependency(
  include_directories: ['.', '..' / 'benchmarks'],
  compile_args: [
    '-DLOOPGRAD_TEST_DATA="@0@"'.format(meson.current_source_dir() / 'data' / 'fixtures'),
    '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS',
    '-DLOOPGRAD_VERIFY',
  ],
  dependencies: [loopgrad_dep, dependency('threads')],
)
doctest_main = static_library('doctest_main', 'main.cpp', dependencies: test_dep)

all_tests = []
precompiled_sources = []
foreach folder : untraced_folders + traced_folders
  test_settings = {}
  subdir(folder)
  foreach name : tests
    settings = test_settings.get(name, {})
    source = folder / settings.get('source', name + '_test.cpp')
    precompiled = folder in traced_folders and 'needs' not in settings and 'cpp_args' not in settings
    if precompiled
      precompiled_sources += source
    endif
    all_tests += settings + {'name': name, 'folder': folder, 'source': source, 'precompiled': precompiled}
  endforeach
endforeach

# Meson precompiles a header once a target, so one library compiles these tests and each program takes its own object.
if precompiled_sources.length() > 0
  traced_tests = static_library(
    'traced_tests',
    precompiled_sources,
    cpp_pch: 'pch/traced_tests.hpp',
    dependencies: test_dep,
    pic: false,
    build_by_default: false,
  )
endif

foreach settings : all_tests
  folder = settings['folder']
  name = folder + '_' + settings['name']
  suites = settings.get('long', false) ? [folder, 'long'] : [folder]
  dependencies = [test_dep]
  missing = 'ranks' in settings and not mpirun.found() ? ['openmpi-bin'] : []
  foreach need : settings.get('needs', [])
    dependencies += optional_dependencies[need]
    missing += absent_packages[need]
  endforeach
  if missing.length() > 0
    message('Skipping the test', name, 'which needs', ' '.join(missing))
    test(name, python, args: skip_arguments + missing, suite: suites)
    continue
  endif

  program = executable(
    name,
    settings['precompiled'] ? [] : settings['source'],
    objects: settings['precompiled'] ? traced_tests.extract_objects(settings['source']) : [],
    cpp_args: settings.get('cpp_args', []),
    link_with: settings.get('own_main', false) ? [] : doctest_main,
    dependencies: dependencies,
  )
  if 'ranks' not in settings
    test(name, program, suite: suites, timeout: test_timeout)
  endif
  foreach ranks : settings.get('ranks', [])
    test(
      f'@name@_@ranks@',
      mpirun,
      args: ['-n', ranks.to_string(), program],
      env: mpi_environment,
      suite: suites,
      timeout: test_timeout,
      is_parallel: false,
    )
  endforeach
endforeach

subdir('docs')
subdir('diagnostics')
