tests = [
  'jacobian',
  'keeping',
  'transformations',
]
