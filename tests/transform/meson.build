tests = [
  'check_finite',
  'check_gradient',
  'many_units',
  'program_types',
  'programs',
  'threads',
  'trees',
  'unit',
]
test_settings = {
  'check_finite': {'long': true},
  'trees': {'long': true},
  'unit': {'long': true},
}
