tests = [
  'extremes',
  'optimisers',
]
