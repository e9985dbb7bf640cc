tests = [
  'geometry',
  'gradients',
  'nested',
  'protocol',
]
test_settings = {
  'protocol': {'needs': ['json']},
}
