tests = [
  'copies',
  'elements',
  'long_code',
]
test_settings = {
  'long_code': {'long': true},
}
