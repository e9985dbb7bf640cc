cmake_minimum_required(VERSION 3.16)
project(consumer CXX)

include(FetchContent)
FetchContent_Declare(loopgrad GIT_REPOSITORY "${REPOSITORY}" GIT_TAG "${COMMIT}")
FetchContent_MakeAvailable(loopgrad)
add_executable(first first.cpp)
target_link_libraries(first PRIVATE loopgrad::loopgrad)
