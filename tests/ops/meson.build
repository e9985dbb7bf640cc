tests = [
  'elementwise',
  'errors',
  'indexing',
  'kinks',
  'linear_algebra',
  'reduction_kinks',
  'reductions',
  'shape',
  'singular_points',
  'typing',
]
