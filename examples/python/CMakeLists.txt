cmake_minimum_required(VERSION 3.18)
project(dose CXX)

find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
add_subdirectory(../.. loopgrad)

# Without NOMINSIZE, nanobind optimises for size and not for speed.
nanobind_add_module(dose NOMINSIZE dose.cpp)
target_link_libraries(dose PRIVATE loopgrad::loopgrad)
