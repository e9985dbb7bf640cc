tests = [
  'elements',
  'long_code',
]
