project('consumer', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=plain'])

executable('first', 'first.cpp', dependencies: dependency('loopgrad'))
