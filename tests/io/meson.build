tests = [
  'npy',
  {'name': 'safetensors', 'needs': ['json']},
]
