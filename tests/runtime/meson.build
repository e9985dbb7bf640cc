tests = [
  'build_info',
  'math',
  'random',
  'checkpoint_schedule',
  'linear_algebra',
  'matrix_product',
  {
    'name': 'matrix_product_cblas',
    'source': 'matrix_product_test.cpp',
    'needs': ['blas'],
    'cpp_args': ['-DTEST_WITH_CBLAS'],
  },
  'row_accumulator',
  'simd',
]
