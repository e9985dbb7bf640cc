tests = [
  'geometry',
  'gradients',
  'nested',
  {'name': 'protocol', 'needs': ['json']},
]
