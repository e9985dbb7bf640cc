tests = [
  'ceres',
  'eigen',
  'ipopt',
  'mpi',
  'strict_build',
]
test_settings = {
  'ceres': {'needs': ['ceres']},
  'eigen': {'needs': ['eigen']},
  'ipopt': {'needs': ['ipopt']},
  'mpi': {'source': 'mpi_ranks.cpp', 'needs': ['mpi'], 'own_main': true, 'ranks': [2, 4]},
  'strict_build': {
    'needs': ['ceres', 'json'],
    'cpp_args': ['-fno-exceptions', '-Wshadow', '-Wsign-conversion', '-Wdouble-promotion'],
    'own_main': true,
  },
}
