tests = [
  'extremes',
  'minimise',
  'optimisers',
]
