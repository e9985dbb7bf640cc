tests = [
  'gates',
  'jacobian',
  'keeping',
  'kept_checks',
  'transformations',
]
