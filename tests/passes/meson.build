tests = [
  'cores',
  'masks',
  'strips',
]
