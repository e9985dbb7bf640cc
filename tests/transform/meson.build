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
  'unit': {'long': true},
}
