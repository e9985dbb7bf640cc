tests = [
  'build_info',
  'math',
  'random',
  'checkpoint_schedule',
  'linear_algebra',
  'matrix_product',
  'matrix_product_cblas',
  'row_accumulator',
  'simd',
]
test_settings = {
  'matrix_product_cblas': {'source': 'matrix_product_test.cpp', 'needs': ['blas'], 'cpp_args': ['-DTEST_WITH_CBLAS']},
}
