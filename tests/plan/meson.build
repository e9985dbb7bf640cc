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
