// One function, which each file of this program instantiates for another kind of build.
#pragma once

#include <loopgrad/data/tensor.hpp>

using Vector = loopgrad::Tensor<double, loopgrad::dyn>;
using Matrix = loopgrad::Tensor<double, loopgrad::dyn, loopgrad::dyn>;

Vector widest(const Matrix& w, const Vector& h);
Vector portable(const Matrix& w, const Vector& h);
Vector usual(const Matrix& w, const Vector& h);
