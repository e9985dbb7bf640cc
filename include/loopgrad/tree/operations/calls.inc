// Operations on whole tensors. Their operands come in the order that ir/calls.hpp gives.
LOOPGRAD_TAG(Factor, call | costly | throws, factors, pivots)
LOOPGRAD_TAG(Solve, call | costly | by_columns, solution, factors, pivots, is_transposed, matrix)
LOOPGRAD_TAG(SolveTriangular, call | costly | by_columns | throws, solution, factor, is_lower, is_transposed, matrix)
LOOPGRAD_TAG(Cholesky, call | costly | throws, factor)
LOOPGRAD_TAG(Sort, call | costly, values, origins, places, spare)
LOOPGRAD_TAG(Qr, call | costly, q, r, columns, scales, matrix)
