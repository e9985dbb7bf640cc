// All of loopgrad.hpp, and the solvers.
#pragma once

#include <loopgrad/loopgrad.hpp>
#include <loopgrad/solve/solve.hpp>
