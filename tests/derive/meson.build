tests = [
  'jacobian',
  'transformations',
]
