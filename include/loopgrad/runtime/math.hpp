// Elementary functions on a float, a double or a SIMD batch. The scalar ones also work in constant expressions.
#pragma once

#include <loopgrad/runtime/math/arithmetic.hpp>
#include <loopgrad/runtime/math/beta.hpp>
#include <loopgrad/runtime/math/error_function.hpp>
#include <loopgrad/runtime/math/exponential.hpp>
#include <loopgrad/runtime/math/gamma.hpp>
#include <loopgrad/runtime/math/library.hpp>
#include <loopgrad/runtime/math/logarithm.hpp>
#include <loopgrad/runtime/math/power.hpp>
#include <loopgrad/runtime/math/quantile.hpp>
#include <loopgrad/runtime/math/root.hpp>
#include <loopgrad/runtime/math/saturating.hpp>
#include <loopgrad/runtime/math/trigonometric.hpp>
