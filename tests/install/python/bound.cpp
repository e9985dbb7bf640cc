// The functions that bound_test.py calls.
#include <loopgrad/interop/python.hpp>
#include <vector>

#include "../../unplanned.hpp"

namespace lg = loopgrad;

namespace {

using Vector = lg::Tensor<double, lg::dyn>;
using Rows = lg::Tensor<double, lg::dyn, 2>;

template <class Weight, class Bias>
struct Layer {
  Weight weight;
  Bias bias;
};

struct Body {
  double mass;
  std::array<Vector, 2> velocities;
};

constexpr auto momentum = [](auto body) {
  return lg::member<"mass">(body) * (sum(lg::member<"velocities">(body)[0]) - sum(lg::member<"velocities">(body)[1]));
};
constexpr auto squares = [](auto x) { return sum(x * x); };
constexpr auto lookup = [](auto table, auto ids) { return sum(square(gather(table, ids))); };
constexpr auto affine = [](auto layer, auto batch) {
  return std::get<1>(batch) * sum(matmul(layer.weight, std::get<0>(batch)) + layer.bias);
};
constexpr auto every_type = [](auto x, auto n, auto flag, auto flags, auto ids) {
  return std::tuple{2 * x, 7 / n, !flag, !flags, ids};
};
constexpr auto neighbours = [](auto x) { return slice(x, 0, x.size() - 1) * slice(x, 1, x.size()); };
constexpr auto iterated = [](auto x, auto count) {
  return lg::for_loop(0, count, [](auto, auto h) { return sin(h); }, x);
};

}  // namespace

NB_MODULE(bound, module) {
  lg::bind<Vector>(module, "squares", lg::value_and_grad(squares));
  lg::bind<Rows, std::vector<std::int64_t>>(module, "lookup", lg::grad(lookup), {"table", "ids"});
  lg::bind<Layer<Rows, double>, std::tuple<std::array<double, 2>, double>>(module, "affine", lg::grad(affine),
                                                                           {"layer", "batch"});
  lg::bind<float, int, bool, lg::Tensor<bool, lg::dyn>, lg::TensorView<const int, lg::dyn>>(module, "every_type",
                                                                                            lg::compile(every_type));
  lg::bind<Body>(module, "momentum", lg::grad(momentum), {"body"});
  lg::bind<Vector>(module, "neighbours", lg::sparse_jacobian(neighbours));
  lg::bind<double>(module, "tree", lg::grad(2.5 * square(lg::arg<0>)));
  lg::bind<lg::IndexedSlices<double, lg::dyn>>(module, "squares_of_slices", lg::compile(squares));
  lg::bind<double, std::int64_t>(module, "iterated", lg::compile(iterated));
}
