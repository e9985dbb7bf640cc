tests = [
  'allocation',
  'extremes',
  'no_exceptions',
  'recovery',
  'split',
]
test_settings = {
  'split': {'needs': ['openmp']},
  'no_exceptions': {'cpp_args': ['-fno-exceptions'], 'own_main': true},
}

lto = cpp.links('int main() {}', args: '-flto', name: 'with -flto') ? ['-flto'] : []
linking = executable(
  'exec_linking',
  'linking/main.cpp',
  'linking/elsewhere.cpp',
  cpp_args: lto,
  link_args: lto,
  dependencies: loopgrad_dep,
)
test('exec_linking', linking, suite: 'exec', timeout: test_timeout)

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
program = executable('exec_builds', 'builds/main.cpp', 'builds/recurrence.cpp', link_with: builds, dependencies: loopgrad_dep)
test('exec_builds', program, suite: 'exec', timeout: test_timeout)
