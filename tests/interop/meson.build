tests = [
  {'name': 'ceres', 'needs': ['ceres']},
  {'name': 'eigen', 'needs': ['eigen']},
  {'name': 'mpi', 'source': 'mpi_ranks.cpp', 'needs': ['mpi'], 'own_main': true, 'ranks': [2, 4]},
]
