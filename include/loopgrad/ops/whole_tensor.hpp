// The operations that are calls on whole tensors.
#pragma once

#include <loopgrad/ops/linear_algebra/cholesky.hpp>
#include <loopgrad/ops/linear_algebra/logdet.hpp>
#include <loopgrad/ops/linear_algebra/qr.hpp>
#include <loopgrad/ops/linear_algebra/solve.hpp>
#include <loopgrad/ops/order/sort.hpp>
