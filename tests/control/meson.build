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
