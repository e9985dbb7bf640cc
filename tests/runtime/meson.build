tests = [
  'math',
  'random',
]
