// Every operation and construct, with its derivative and kernel.
#pragma once

#include <loopgrad/control/cond.hpp>
#include <loopgrad/control/cond_gradient.hpp>
#include <loopgrad/control/custom_gradient.hpp>
#include <loopgrad/control/fixed_point.hpp>
#include <loopgrad/control/loop.hpp>
#include <loopgrad/control/loop_gradient.hpp>
#include <loopgrad/control/scan.hpp>
#include <loopgrad/derive/unit_rules.hpp>
#include <loopgrad/exec/callee_kernel.hpp>
#include <loopgrad/exec/control_kernels.hpp>
#include <loopgrad/exec/product_kernels.hpp>
#include <loopgrad/exec/tensor_kernels.hpp>
#include <loopgrad/ops/apply.hpp>
#include <loopgrad/ops/checks.hpp>
#include <loopgrad/ops/elementwise.hpp>
#include <loopgrad/ops/external.hpp>
#include <loopgrad/ops/flatten.hpp>
#include <loopgrad/ops/index_rules.hpp>
#include <loopgrad/ops/indexing.hpp>
#include <loopgrad/ops/making.hpp>
#include <loopgrad/ops/matmul.hpp>
#include <loopgrad/ops/print.hpp>
#include <loopgrad/ops/reductions.hpp>
#include <loopgrad/ops/shape.hpp>
#include <loopgrad/ops/whole_tensor.hpp>
