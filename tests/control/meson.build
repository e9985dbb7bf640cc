tests = [
  'branches',
  'checkpoints',
  'custom_gradient',
  'fixed_point',
  'loops',
  'nesting',
  'sparse',
  'sparse_values',
]
test_settings = {
  'fixed_point': {'long': true},
  'nesting': {'long': true},
}
