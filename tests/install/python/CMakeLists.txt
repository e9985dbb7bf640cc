# The example as it is, and beside it the module that bound_test.py tries.
cmake_minimum_required(VERSION 3.18)
project(bound CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}")
add_subdirectory(../../../examples/python example)

nanobind_add_module(bound bound.cpp)
target_link_libraries(bound PRIVATE loopgrad::loopgrad)
target_compile_options(bound PRIVATE -Wall -Wextra -Werror)
