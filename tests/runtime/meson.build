tests = [
  'build_info',
  'math',
  'math_special',
  'random',
  'checkpoint_schedule',
  'factorisations',
  'factorisations_lapack',
  'linear_algebra',
  'matrix_product',
  'matrix_product_cblas',
  'row_accumulator',
  'simd',
]
test_settings = {
  'factorisations_lapack': {'source': 'factorisations_test.cpp', 'needs': ['blas'], 'cpp_args': ['-DTEST_WITH_CBLAS']},
  'matrix_product_cblas': {'source': 'matrix_product_test.cpp', 'needs': ['blas'], 'cpp_args': ['-DTEST_WITH_CBLAS']},
}
