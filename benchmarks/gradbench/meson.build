evals = ['ba', 'det', 'gmm', 'hello', 'ht', 'kmeans', 'llsq', 'lse', 'lstm', 'ode', 'particle', 'saddle']

if json.found()
  gradbench_sources = ['call.cpp', 'main.cpp', 'protocol.cpp']
  foreach name : evals
    gradbench_sources += name + '.cpp'
  endforeach
  executable('gradbench', gradbench_sources, dependencies: [loopgrad_dep, json])
else
  message('Skipping the GradBench tool which needs', absent_packages['json'][0])
endif
