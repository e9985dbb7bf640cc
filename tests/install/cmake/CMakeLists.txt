cmake_minimum_required(VERSION 3.16)
project(consumer CXX)

find_package(loopgrad REQUIRED)
add_executable(first first.cpp)
target_link_libraries(first PRIVATE loopgrad::loopgrad)
