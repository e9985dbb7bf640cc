tests = [
  'npy',
  'safetensors',
]
test_settings = {
  'safetensors': {'needs': ['json']},
}
