#pragma once

// Fits a group of parameters in one call.

#include <loopgrad/prologue.inc>

#include <algorithm>
#include <limits>
#include <loopgrad/loopgrad.hpp>
#include <loopgrad/optim/groups.hpp>
#include <loopgrad/optim/lbfgs.hpp>
#include <string>
#include <tuple>
#include <type_traits>

namespace loopgrad {
namespace detail::optim {

/// Every element of a group, left to right, with slices made dense. It reuses the memory of `numbers`.
template <class G>
void read_elements(const G& group, Numbers& numbers) {
  numbers.clear();
  detail::for_each_leaf(group, [&]<class Leaf>(const Leaf& leaf) {
    Buffer<ElementType<Leaf>> scratch;
    const auto* const elements = leaf_access::readable_elements(leaf, scratch);
    numbers.insert(numbers.end(), elements, elements + leaf_access::size_of(leaf));
  });
}

template <class Parameters>
void write_elements(const Numbers& numbers, Parameters& parameters) {
  const double* next = numbers.data();
  detail::for_each_leaf(parameters, [&]<class Leaf>(Leaf& leaf) {
    auto* const elements = leaf_access::elements(leaf);
    for (std::int64_t k = 0; k < leaf_access::size_of(leaf); ++k) elements[k] = static_cast<ElementType<Leaf>>(*next++);
  });
}

/// That of the coarsest leaf.
template <class G>
double epsilon_of(const G& group) {
  double epsilon = 0;
  detail::for_each_leaf(group, [&]<class Leaf>(const Leaf& /*leaf*/) {
    epsilon = std::max<double>(epsilon, std::numeric_limits<ElementType<Leaf>>::epsilon());
  });
  return epsilon;
}

/// The loss, without what `with_aux` adds.
template <class Value>
auto loss_in(const Value& value) {
  if constexpr (std::is_floating_point_v<Value>)
    return value;
  else
    return std::get<0>(value);
}

/// Calls `action`, and keeps the message of an error that a point out of bounds would cause.
template <class Action>
void catch_bounds_errors(Action action, [[maybe_unused]] std::string& message) {
#if defined(__cpp_exceptions)
  try {
    action();
  } catch (const DomainError& error) {
    message = error.what();
  } catch (const LimitError& error) {
    message = error.what();
  }
#else
  action();
#endif
}

/// Leaves the parameters at the last point that was accepted, however the search ends.
template <class Parameters>
class AcceptedPoint {
 public:
  Sample sample;

  explicit AcceptedPoint(Parameters& parameters) : parameters_(parameters) { read_elements(parameters, sample.x); }
  AcceptedPoint(const AcceptedPoint&) = delete;
  AcceptedPoint& operator=(const AcceptedPoint&) = delete;
  ~AcceptedPoint() { write_elements(sample.x, parameters_); }

 private:
  Parameters& parameters_;
};

inline void check_options(const MinimiseOptions& options) {
  const Site site{"minimise", nullptr, 0};
  check_not_negative(site, "max_iterations", static_cast<double>(options.max_iterations));
  check_not_negative(site, "gradient_tolerance", options.gradient_tolerance);
  check_not_negative(site, "value_tolerance", options.value_tolerance);
  check_not_negative(site, "print_every", static_cast<double>(options.print_every));
  if (options.history < 1) refuse_setting(site, "history", "at least 1", options.history);
}

/// An object, which argument-dependent lookup does not find, so that it never takes the place of a user's function.
struct Minimise {
  template <Transformable F, ParameterGroup Parameters, class... Args>
  MinimiseReport operator()(const MinimiseOptions& options, const F& f, Parameters&& parameters,
                            const Args&... data) const {
    check_options(options);
    auto run = loopgrad::prepare(loopgrad::value_and_grad(f), parameters, data...);
    using Loss = decltype(optim::loss_in(std::get<0>(run(parameters, data...))));
    std::string error;
    const auto objective = [&](Sample& sample) {
      optim::write_elements(sample.x, parameters);
      optim::read_elements(parameters, sample.x);
      sample.value = std::numeric_limits<double>::quiet_NaN();
      const auto evaluate = [&] {
        const auto& result = run(parameters, data...);
        sample.value = optim::loss_in(std::get<0>(result));
        optim::read_elements(std::get<1>(result), sample.gradient);
      };
      optim::catch_bounds_errors(evaluate, error);
    };
    const double epsilon = std::max<double>(optim::epsilon_of(parameters), std::numeric_limits<Loss>::epsilon());
    AcceptedPoint<std::remove_reference_t<Parameters>> accepted(parameters);
    MinimiseReport report = Lbfgs(objective, options, epsilon, accepted.sample).run();
    report.error = error;
    return report;
  }

  template <Transformable F, ParameterGroup Parameters, class... Args>
    requires(!std::same_as<F, MinimiseOptions>)
  MinimiseReport operator()(const F& f, Parameters&& parameters, const Args&... data) const {
    return (*this)(MinimiseOptions{}, f, parameters, data...);
  }
};

}  // namespace detail::optim

/// `minimise(options, f, parameters, data...)` moves `parameters` to a minimum of `f(parameters, data...)` by L-BFGS,
/// and returns a `MinimiseReport`. The options may be left out.
inline constexpr detail::optim::Minimise minimise;

}  // namespace loopgrad

#include <loopgrad/epilogue.inc>
