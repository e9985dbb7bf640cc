// All of loopgrad but the opt-in headers under solve/, optim/, io/ and interop/.
#pragma once

#include <loopgrad/prologue.inc>

// The data types.
#include <loopgrad/data/indexed_slices.hpp>
#include <loopgrad/data/sparse_matrix.hpp>
#include <loopgrad/data/tensor.hpp>
#include <loopgrad/data/tensor_view.hpp>
#include <loopgrad/runtime/build_info.hpp>

// These come before what includes them, because compilers print the chain of includes with an error.
#include <loopgrad/trace/structure.hpp>
#include <loopgrad/transform/pipeline.hpp>
#include <loopgrad/transform/selection.hpp>

// The transformations.
#include <loopgrad/transform/check_finite.hpp>
#include <loopgrad/transform/check_gradient.hpp>
#include <loopgrad/transform/forward_mode.hpp>
#include <loopgrad/transform/jacobian.hpp>
#include <loopgrad/transform/program.hpp>
#include <loopgrad/transform/reverse_mode.hpp>
#include <loopgrad/transform/sparse_jacobian.hpp>
#include <loopgrad/transform/trees.hpp>
#include <loopgrad/transform/unit.hpp>
#include <loopgrad/transform/vmap.hpp>

// Last.
#include <loopgrad/epilogue.inc>
