tests = [
  'elementwise',
  'errors',
  'external',
  'indexing',
  'kinks',
  'linear_algebra',
  'long_sums',
  'reduction_kinks',
  'reductions',
  'shape',
  'singular_points',
  'typing',
]
