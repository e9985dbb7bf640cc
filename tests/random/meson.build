tests = []

generator_files = files(
  'generate.py',
  'arrays.py',
  'constructs.py',
  'dual.py',
  'grids.py',
  'lanes.py',
  'operations.py',
  'scope.py',
  'singular.py',
  'tables.py',
  'threaded.py',
  'units.py',
)
# Each compiler takes its own eighteen.
first_seed = cpp.get_id() == 'gcc' ? '0' : '18'
programs = custom_target(
  output: 'random_programs.cpp',
  command: [python, '-B', generator_files[0], first_seed, '18', '@OUTPUT@'],
  depend_files: generator_files,
)
program = executable('random_programs', programs, link_with: doctest_main, dependencies: test_dep)
test('random_programs', program, suite: ['random', 'long'], timeout: test_timeout)

# cost.hpp explains these flags. A sanitizer would replace the functions that are counted.
cost_counters = static_library('cost_counters', 'cost.cpp', cpp_args: '-fno-sanitize=all', dependencies: test_dep)
cost_programs = custom_target(
  output: 'random_costs.cpp',
  command: [python, '-B', generator_files[0], first_seed, '5', '@OUTPUT@', '--cost'],
  depend_files: generator_files,
)
foreach name, source : {'random_known_costs': 'cost_test.cpp', 'random_costs': cost_programs}
  program = executable(
    name,
    source,
    cpp_args: ['-fno-sanitize=all', '-fsanitize-coverage=trace-pc'],
    link_args: '-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset',
    link_with: [doctest_main, cost_counters],
    dependencies: test_dep,
  )
  test(name, program, suite: 'random', timeout: test_timeout)
endforeach
