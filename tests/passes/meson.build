tests = [
  'cores',
  'each_pass',
  'edges',
  'link',
  'masks',
  'rows',
  'seed_tables',
  'stencils',
  'strips',
]
test_settings = {
  'seed_tables': {'long': true},
  'strips': {'long': true},
}

if cpp.get_id() == 'clang'
  # clang refuses an array with more elements than this, so it must exceed the room of a `Table`.
  step_limit = 150000
  tests += 'steps'
  test_settings += {'steps': {'cpp_args': [f'-fconstexpr-steps=@step_limit@', f'-DSTEP_LIMIT=@step_limit@']}}
endif
