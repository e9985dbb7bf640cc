tests = [
  'hessian',
  'jacobian',
  'parts',
]
