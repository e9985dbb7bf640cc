tests = [
  'tensor',
  'indexed_slices',
  'argument',
  'groups',
]
