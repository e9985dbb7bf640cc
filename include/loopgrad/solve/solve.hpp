// The solvers for roots, linear systems and differential equations.
#pragma once

#include <loopgrad/prologue.inc>

// One header a solver.
#include <loopgrad/solve/find_root.hpp>
#include <loopgrad/solve/solve_linear.hpp>
#include <loopgrad/solve/solve_ode.hpp>
#include <loopgrad/solve/solve_stiff_ode.hpp>

// Last.
#include <loopgrad/epilogue.inc>
