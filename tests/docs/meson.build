# Every ```cpp block in README.md and docs/*.md is compiled and run.
needs_by_page = {
  'docs/files.md': ['json'],
  'docs/interop.md': ['eigen', 'ceres'],
  'docs/jacobians.md': ['ipopt'],
  'docs/mpi.md': ['mpi'],
}

extract = files('extract.py')
listing = run_command(python, extract, 'list', meson.project_source_root(), check: true).stdout()

test('docs_links', python, args: [files('links.py'), meson.project_source_root()], suite: 'docs')

programs = []
precompiled_sources = []
foreach line : listing.split('\n')
  fields = line.split()
  if fields.length() == 0
    continue
  endif
  source = custom_target(
    input: meson.project_source_root() / fields[1],
    output: fields[0] + '.cpp',
    command: [python, extract, 'write', '@INPUT@', fields[2], '@OUTPUT@'],
  )
  needs = needs_by_page.get(fields[1], [])
  precompiled = fields[3] == 'precompiled' and needs == []
  if precompiled
    precompiled_sources += source
  endif
  programs += {'name': fields[0], 'source': source, 'precompiled': precompiled, 'needs': needs}
endforeach

if precompiled_sources.length() > 0
  documentation = static_library(
    'documentation',
    precompiled_sources,
    cpp_pch: 'pch/documentation.hpp',
    dependencies: loopgrad_dep,
    pic: false,
    build_by_default: false,
  )
endif

foreach settings : programs
  name = settings['name']
  dependencies = [loopgrad_dep]
  missing = []
  foreach need : settings['needs']
    dependencies += optional_dependencies[need]
    missing += absent_packages[need]
  endforeach
  if missing.length() > 0
    message('Skipping the test', name, 'which needs', ' '.join(missing))
    test(name, python, args: skip_arguments + missing, suite: 'docs')
    continue
  endif

  program = executable(
    name,
    settings['precompiled'] ? [] : settings['source'],
    objects: settings['precompiled'] ? documentation.extract_objects(settings['source']) : [],
    dependencies: dependencies,
  )
  test(
    name,
    program,
    env: 'mpi' in settings['needs'] ? mpi_environment : {},
    suite: 'docs',
    timeout: test_timeout,
    workdir: meson.current_build_dir(),
  )
endforeach
