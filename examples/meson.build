# NAME stands for NAME.cpp, which is also run as a test. An example that needs more is a dictionary in this list:
#   name       NAME
#   needs      keys of optional_dependencies; the example is skipped when one is absent
#   test_args  its arguments when it runs as a test
#   optimize   true when it is too slow to run unoptimised, even as a test
examples = [
]

foreach entry : examples
  settings = '@0@'.format(entry).startswith('{') ? entry : {'name': entry}
  name = settings['name']
  dependencies = [loopgrad_dep]
  missing = []
  foreach need : settings.get('needs', [])
    dependencies += optional_dependencies[need]
    missing += optional_dependencies[need].found() ? [] : need
  endforeach
  if missing.length() > 0
    message('Skipping the example', name, 'which needs', ', '.join(missing))
    test('examples_' + name, python, args: skip_arguments + missing, suite: 'examples')
    continue
  endif

  too_slow = settings.get('optimize', false) and get_option('optimization') == '0'
  program = executable(
    name,
    name + '.cpp',
    cpp_args: '-DLOOPGRAD_SOURCE_DIR="@0@"'.format(meson.project_source_root()),
    dependencies: dependencies,
    override_options: too_slow ? ['optimization=1'] : [],
  )
  test(
    'examples_' + name,
    program,
    args: settings.get('test_args', []),
    env: 'mpi' in settings.get('needs', []) ? mpi_environment : {},
    suite: 'examples',
    timeout: test_timeout,
    workdir: meson.current_build_dir(),
  )
endforeach
