# Every .cpp file here must fail to compile, in the way that check.py describes.
check = files('check.py')

# Relative paths keep the size of the output the same wherever the checkout is.
compile_command = cpp.cmd_array() + get_option('cpp_args') + ['-std=c++20', '-Iinclude', '-DLOOPGRAD_NO_XSIMD']

precompiled = custom_target(
  output: 'precompiled.hpp.gch',
  command: [python, check, 'precompile', '@OUTPUT@', compile_command],
  build_always_stale: true,
  build_by_default: false,
)
# Both compilers take NAME.gch for NAME.
compile_command += ['-include', meson.current_build_dir() / 'precompiled.hpp']

foreach name : run_command(python, check, 'list', cpp.get_id(), check: true).stdout().split()
  test(
    'diagnostics_' + name,
    python,
    args: [check, 'run', f'tests/diagnostics/@name@.cpp', compile_command],
    depends: precompiled,
    suite: 'diagnostics',
    timeout: test_timeout,
    workdir: meson.project_source_root(),
  )
endforeach
