// expect: loopgrad_has_a_pass_that_does_not_know
// names: loopgrad::op::Parameter
#include <loopgrad/loopgrad.hpp>
namespace lg = loopgrad;
using namespace lg::detail;

// Simplify drops every `Parameter`, so Fuse has no case for one.
constexpr int reads = [] {
  Builder g(Rewrites::optimising);
  g.outputs.push(g.unique(code<lg::op::Parameter>, Type::float64, no_axes));
  return fused(g, scheduled(g)).reads.size;
}();
