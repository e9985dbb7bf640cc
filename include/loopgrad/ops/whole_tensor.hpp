// The operations on whole tensors: linear algebra, order and tables.
#pragma once

#include <loopgrad/ops/constant_operands.hpp>
#include <loopgrad/ops/linear_algebra/cholesky.hpp>
#include <loopgrad/ops/linear_algebra/cross.hpp>
#include <loopgrad/ops/linear_algebra/det.hpp>
#include <loopgrad/ops/linear_algebra/eigh.hpp>
#include <loopgrad/ops/linear_algebra/expm.hpp>
#include <loopgrad/ops/linear_algebra/inverse.hpp>
#include <loopgrad/ops/linear_algebra/logdet.hpp>
#include <loopgrad/ops/linear_algebra/qr.hpp>
#include <loopgrad/ops/linear_algebra/solve.hpp>
#include <loopgrad/ops/linear_algebra/solve_tridiagonal.hpp>
#include <loopgrad/ops/linear_algebra/svd.hpp>
#include <loopgrad/ops/order/cummax.hpp>
#include <loopgrad/ops/order/shifting.hpp>
#include <loopgrad/ops/order/sort.hpp>
#include <loopgrad/ops/order/take_along.hpp>
#include <loopgrad/ops/tables/interp.hpp>
#include <loopgrad/ops/tables/searchsorted.hpp>
