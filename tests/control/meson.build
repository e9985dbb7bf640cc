tests = [
  'loops',
  'sparse',
]
