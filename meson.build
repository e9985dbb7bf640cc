project(
  'loopgrad',
  'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'warning_level=3', 'buildtype=release'],
)

cpp = meson.get_compiler('cpp')

# g++ compiles the tests a tenth faster when it collects its garbage only above a gigabyte.
if get_option('tests') and cpp.get_id() == 'gcc'
  add_project_arguments('--param=ggc-min-heapsize=1048576', language: 'cpp')
endif

builds_programs = get_option('tests') or get_option('examples') or get_option('benchmarks')

# A build of our own programs goes on without Boost, far enough to name every package that it lacks.
boost = dependency('boost', include_type: 'system', required: not builds_programs)
xsimd = dependency('xsimd', include_type: 'system', required: get_option('xsimd'))
blas = dependency('openblas', include_type: 'system', required: get_option('blas'))

# Meson 1.0's own search rejects clang 19, whose version of OpenMP it does not know.
openmp = dependency('', required: false)
if cpp.has_header('omp.h', args: '-fopenmp', required: get_option('openmp'))
  openmp = declare_dependency(compile_args: '-fopenmp', link_args: '-fopenmp')
endif

feature_macros = []
if get_option('xsimd').disabled()
  feature_macros += '-DLOOPGRAD_NO_XSIMD'
endif
if blas.found()
  feature_macros += '-DLOOPGRAD_USE_CBLAS'
endif

loopgrad_include = include_directories('include')
loopgrad_dep = declare_dependency(
  include_directories: loopgrad_include,
  compile_args: feature_macros,
  dependencies: [boost, xsimd, blas, openmp],
)
meson.override_dependency('loopgrad', loopgrad_dep)

# A wrap's headers are not part of what its parent installs.
if not meson.is_subproject()
  subdir('packaging')
endif

if builds_programs
  eigen = dependency('eigen3', include_type: 'system', required: false)
  # Not through CMake: Debian's package names a static library, without the SuiteSparse libraries that it calls.
  ceres = cpp.find_library('ceres', required: false)
  glog = cpp.find_library('glog', required: false)
  if ceres.found()
    ceres = eigen.found() ? declare_dependency(dependencies: [ceres, glog, eigen]) : eigen
  endif
  ipopt = dependency('ipopt', include_type: 'system', required: false)
  cvodes = cpp.find_library('sundials_cvodes', required: false)
  json = dependency('nlohmann_json', include_type: 'system', required: false)
  mpi = dependency('mpi', language: 'cpp', include_type: 'system', required: false)
  mpirun = find_program('mpirun', required: false)
  python = find_program('python3')

  # What a test, an example or a benchmark may name under 'needs', and the Debian package that has it.
  libraries = {
    'blas': [blas, 'libopenblas-dev'],
    'ceres': [ceres, 'libceres-dev'],
    'cvodes': [cvodes, 'libsundials-dev'],
    'eigen': [eigen, 'libeigen3-dev'],
    'ipopt': [ipopt, 'coinor-libipopt-dev'],
    'json': [json, 'nlohmann-json3-dev'],
    'mpi': [mpi, 'libopenmpi-dev'],
    'openmp': [openmp, 'libomp-@0@-dev'.format(cpp.version().split('.')[0])],
    'xsimd': [xsimd, 'libxsimd-dev'],
  }
  optional_dependencies = {}
  absent_packages = {}
  foreach name, library : libraries
    optional_dependencies += {name: library[0]}
    absent_packages += {name: library[0].found() ? [] : [library[1]]}
  endforeach

  # ./run installs the packages that follow "needs" in a message.
  essential = boost.found() ? [] : ['libboost-dev']
  if get_option('tests') and not cpp.has_header('doctest/doctest.h')
    essential += 'doctest-dev'
  endif
  for_speed = get_option('xsimd').allowed() ? absent_packages['xsimd'] : []
  if get_option('benchmarks') and get_option('blas').allowed()
    for_speed += absent_packages['blas']
  endif
  if essential + for_speed != []
    message('The full build needs', ' '.join(essential + for_speed))
  endif
  assert(essential == [], 'install what Debian calls ' + ' '.join(essential))

  skip_arguments = ['-c', 'import sys; print("skipped: needs", *sys.argv[1:]); sys.exit(77)']
  test_timeout = 300
  mpi_environment = {
    'OMPI_ALLOW_RUN_AS_ROOT': '1',
    'OMPI_ALLOW_RUN_AS_ROOT_CONFIRM': '1',
    'OMPI_MCA_rmaps_base_oversubscribe': '1',
    'PRTE_MCA_rmaps_default_mapping_policy': ':oversubscribe',
    # The ranks talk over loopback and nothing else.
    'OMPI_MCA_pml': 'ob1',
    'OMPI_MCA_btl': 'self,tcp',
    'OMPI_MCA_btl_tcp_if_include': 'lo',
    'OMPI_MCA_oob_tcp_if_include': 'lo',
    # Open MPI never frees what MPI_Init allocates.
    'ASAN_OPTIONS': 'detect_leaks=0',
  }
endif

foreach folder : ['tests', 'examples', 'benchmarks']
  if get_option(folder)
    subdir(folder)
  endif
endforeach
if get_option('benchmarks')
  subdir('benchmarks/gradbench')
endif
