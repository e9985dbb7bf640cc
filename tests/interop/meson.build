tests = [
  'ceres',
  'eigen',
  'mpi',
]
test_settings = {
  'ceres': {'needs': ['ceres']},
  'eigen': {'needs': ['eigen']},
  'mpi': {'source': 'mpi_ranks.cpp', 'needs': ['mpi'], 'own_main': true, 'ranks': [2, 4]},
}
