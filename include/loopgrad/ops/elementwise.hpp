// The families of elementwise operations.
#pragma once

#include <loopgrad/ops/arithmetic.hpp>
#include <loopgrad/ops/complex.hpp>
#include <loopgrad/ops/exponential.hpp>
#include <loopgrad/ops/hyperbolic.hpp>
#include <loopgrad/ops/incomplete.hpp>
#include <loopgrad/ops/logic.hpp>
#include <loopgrad/ops/piecewise.hpp>
#include <loopgrad/ops/probability.hpp>
#include <loopgrad/ops/rounding.hpp>
#include <loopgrad/ops/special.hpp>
#include <loopgrad/ops/trigonometric.hpp>
