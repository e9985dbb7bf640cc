// Pins how many steps of a constant expression each pass costs clang. Users have about a million for each, so a pass
// that grows dearer makes long programs stop compiling. After a deliberate change, pin the count that the error gives.
#include <doctest/doctest.h>

#include <loopgrad/loopgrad.hpp>

// The build sets this and -fconstexpr-steps to one number.
#ifdef STEP_LIMIT

namespace {

namespace lg = loopgrad;
namespace pass = lg::detail::pass;

constexpr void spend(int steps) {
  for (int k = 0; k < steps; ++k) {
  }
}

template <class Pass, int Steps>
constexpr bool takes_at_most =
    requires { typename std::bool_constant<(spend(STEP_LIMIT - Steps), Pass::run(), true)>; };

template <class Pass, int Low = 0, int High = STEP_LIMIT>
constexpr int steps_of() {
  constexpr int middle = (Low + High) / 2;
  if constexpr (High - Low < 200)
    return High;
  else if constexpr (takes_at_most<Pass, middle>)
    return steps_of<Pass, Low, middle>();
  else
    return steps_of<Pass, middle, High>();
}

template <class Pass, int Pinned>
constexpr bool is_as_pinned() {
  constexpr int allowed = Pinned + (Pinned * 15 / 100);
  if constexpr (!takes_at_most<Pass, allowed>) static_assert(steps_of<Pass>() <= allowed, "this pass has grown dearer");
  return takes_at_most<Pass, allowed>;
}

struct Steps {
  int record;
  int derive;
  int simplify;
  int vectorise;  // none in a program without loops
  int schedule;
  int fuse;
  int write;
};

template <Steps Pinned, class Fn, class... Args>
void check_steps() {
  using Call = pass::Record<typename lg::detail::Unwrapped<Fn>::type, Args...>;
  CHECK(is_as_pinned<Call, Pinned.record>());
  CHECK(is_as_pinned<pass::Derive<Call>, Pinned.derive>());
  CHECK(is_as_pinned<pass::Simplify<Call>, Pinned.simplify>());
  if constexpr (Pinned.vectorise > 0) CHECK(is_as_pinned<pass::Vectorise<Call>, Pinned.vectorise>());
  CHECK(is_as_pinned<pass::Schedule<Call>, Pinned.schedule>());
  CHECK(is_as_pinned<pass::Fuse<Call>, Pinned.fuse>());
  CHECK(is_as_pinned<pass::Part<pass::Write<Call>, 0>, Pinned.write>());
}

using Scalar = lg::Expr<double>;
using Vector = lg::Expr<double, lg::dyn>;
using Matrix = lg::Expr<double, lg::dyn, lg::dyn>;

template <int Count>
constexpr auto unrolled = [](auto h, auto c) {
  for (int step = 0; step < Count; ++step) h = sin(h) * h + c * h;
  return sum(h);
};

constexpr auto layer = [](auto w, auto xs) {
  return lg::for_loop(0, xs.extent(0), [&](auto i, auto total) { return total + sum(tanh(matmul(w, xs[i]))); }, 0.0);
};

TEST_CASE("unrolled scalars") {
  check_steps<Steps{22000, 45400, 31800, 0, 14900, 27100, 30600}, decltype(lg::grad<0, 1>(unrolled<60>)), Scalar,
              Scalar>();
}

TEST_CASE("unrolled tensors") {
  check_steps<Steps{3800, 18300, 9500, 0, 1800, 7800, 68300}, decltype(lg::grad<0, 1>(unrolled<6>)), Vector, Scalar>();
}

TEST_CASE("a loop that is vectorised") {
  // With OpenMP, the loop is also written in the form that threads share.
  constexpr int write = lg::build_info().openmp ? 15300 : 9700;
  check_steps<Steps{1900, 11700, 6200, 10000, 1600, 2500, write}, decltype(lg::grad(layer)), Matrix, Matrix>();
}

}  // namespace

#endif
