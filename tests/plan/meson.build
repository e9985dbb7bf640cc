tests = [
  'allocation',
  'blocks',
  'cores',
  'elements',
  'extremes',
  'long_code',
  'masks',
  'recovery',
  'no_exceptions',
]
test_settings = {
  'no_exceptions': {'cpp_args': ['-fno-exceptions'], 'own_main': true},
}

lto = cpp.links('int main() {}', args: '-flto', name: 'with -flto') ? ['-flto'] : []
linking = executable(
  'plan_linking',
  'linking/main.cpp',
  'linking/elsewhere.cpp',
  cpp_args: lto,
  link_args: lto,
  dependencies: loopgrad_dep,
)
test('plan_linking', linking, suite: 'plan', timeout: test_timeout)

builds = []
foreach name, flags : {
  'widest': cpp.get_supported_arguments('-march=native'),
  'portable': ['-DLOOPGRAD_NO_XSIMD'],
}
  builds += static_library(
    name,
    'builds/recurrence.cpp',
    cpp_args: flags + ['-DRECURRENCE=' + name],
    dependencies: loopgrad_dep,
  )
endforeach
program = executable('plan_builds', 'builds/main.cpp', 'builds/recurrence.cpp', link_with: builds, dependencies: loopgrad_dep)
test('plan_builds', program, suite: 'plan', timeout: test_timeout)

generator_files = files(
  '../random/generate.py',
  '../random/arrays.py',
  '../random/constructs.py',
  '../random/dual.py',
  '../random/operations.py',
  '../random/scope.py',
  '../random/singular.py',
  '../random/tables.py',
  '../random/threaded.py',
)
# Each compiler takes its own eighteen.
first_seed = cpp.get_id() == 'gcc' ? '0' : '18'
programs = custom_target(
  output: 'plan_random.cpp',
  command: [python, '-B', generator_files[0], first_seed, '18', '@OUTPUT@'],
  depend_files: generator_files,
)
program = executable('plan_random', programs, link_with: doctest_main, dependencies: test_dep)
test('plan_random', program, suite: 'plan', timeout: test_timeout)

# cost.hpp explains these flags. A sanitizer would replace the functions that are counted.
cost_counters = static_library('cost_counters', 'cost.cpp', cpp_args: '-fno-sanitize=all', dependencies: test_dep)
cost_programs = custom_target(
  output: 'plan_random_cost.cpp',
  command: [python, '-B', generator_files[0], first_seed, '5', '@OUTPUT@', '--cost'],
  depend_files: generator_files,
)
foreach name, source : {'plan_cost': 'cost_test.cpp', 'plan_random_cost': cost_programs}
  program = executable(
    name,
    source,
    cpp_args: ['-fno-sanitize=all', '-fsanitize-coverage=trace-pc'],
    link_args: '-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset',
    link_with: [doctest_main, cost_counters],
    dependencies: test_dep,
  )
  test(name, program, suite: 'plan', timeout: test_timeout)
endforeach
