tests = [
  'hessian',
  'jacobian',
]
