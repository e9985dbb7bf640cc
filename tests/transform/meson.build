tests = [
  'programs',
]
