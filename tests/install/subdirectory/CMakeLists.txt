cmake_minimum_required(VERSION 3.16)
project(consumer CXX)

add_subdirectory(loopgrad)
add_executable(first first.cpp)
target_link_libraries(first PRIVATE loopgrad::loopgrad)
