tests = [
  'optimisers',
]
