tests = [
  'geometry',
  'gradients',
  'nested',
  'protocol',
]
test_settings = {
  'geometry': {'long': true},
  'gradients': {'long': true},
  'nested': {'long': true},
  'protocol': {'needs': ['json']},
}
