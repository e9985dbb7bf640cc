// Makes a transformed function a function of a Python module, through nanobind.
#pragma once

#include <loopgrad/prologue.inc>

// Python's header must come before the standard library's.
#include <nanobind/nanobind.h>

#include <array>
#include <cstddef>
#include <functional>
#include <loopgrad/interop/python_arguments.hpp>
#include <loopgrad/interop/python_results.hpp>
#include <loopgrad/loopgrad.hpp>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace loopgrad {
namespace detail {
namespace [[gnu::visibility("hidden")]] python {

/// What `prepare` gives for `fn`, which here has no arguments to be shown.
template <class Runner, class F>
std::unique_ptr<Runner> new_runner([[maybe_unused]] const F& fn) {
  if constexpr (HoldsLiterals<F>)
    return std::make_unique<Runner>(Runner({}, detail::literals_of(fn)));
  else
    return std::make_unique<Runner>();
}

/// Executors that no call is using. There are as many as there have been calls at once.
template <class Runner>
class Pool {
 public:
  explicit Pool(std::function<std::unique_ptr<Runner>()> make) : make_(std::move(make)) {}

  std::unique_ptr<Runner> take() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return make_();
    std::unique_ptr<Runner> runner = std::move(idle_.back());
    idle_.pop_back();
    return runner;
  }

  void give_back(std::unique_ptr<Runner> runner) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(runner));
  }

 private:
  std::function<std::unique_ptr<Runner>()> make_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Runner>> idle_;
};

/// Runs without the GIL, and turns errors into those that Python's users expect. Any other is a `RuntimeError`.
template <class Runner, class Arguments>
const auto& run_unlocked(Runner& runner, const Arguments& arguments) {
  try {
    const nb::gil_scoped_release unlocked;
    return std::apply(runner, arguments);
  } catch (const IndexError& error) {
    throw nb::index_error(error.what());
  } catch (const ShapeError& error) {
    throw nb::value_error(error.what());
  } catch (const DomainError& error) {
    throw nb::value_error(error.what());
  }
}

template <class>
using ObjectFor = nb::handle;

template <class Runner, class... Args>
class Binding {
 public:
  using Names = std::array<const char*, sizeof...(Args)>;

  template <Transformable F>
  Binding(const F& fn, const std::string& function, const Names& names)
      : pool_([fn] { return python::new_runner<Runner>(fn); }) {
    for (std::size_t k = 0; k < names.size(); ++k) {
      const std::string position = std::to_string(k);
      keywords_[k] = names[k] == nullptr ? "arg" + position : names[k];
      labels_[k] = "loopgrad: " + function + ": argument " + (names[k] == nullptr ? position : names[k]);
    }
  }

  [[nodiscard]] const char* keyword(std::size_t position) const { return keywords_[position].c_str(); }

  template <std::size_t... Is>
  nb::object call(std::index_sequence<Is...> /*positions*/, ObjectFor<Args>... objects) {
    [[maybe_unused]] ArgumentReader<leaf_count<std::tuple<Args...>>> reader(numpy_);
    // Braces order the calls.
    const std::tuple<decltype(reader.template read<Args>(objects, {nullptr, labels_[Is]}))...> arguments{
        reader.template read<Args>(objects, {nullptr, labels_[Is]})...};
    std::unique_ptr<Runner> runner = pool_.take();
    nb::object result = ResultWriter(numpy_)(python::run_unlocked(*runner, arguments));
    pool_.give_back(std::move(runner));
    return result;
  }

 private:
  Numpy numpy_;
  std::array<std::string, sizeof...(Args)> keywords_;
  std::array<std::string, sizeof...(Args)> labels_;
  Pool<Runner> pool_;
};

template <class Runner, class... Args, std::size_t... Is>
void define(nb::module_& module, const char* name, std::shared_ptr<Binding<Runner, Args...>> binding,
            std::index_sequence<Is...> positions) {
  const auto call = [binding, positions](ObjectFor<Args>... objects) { return binding->call(positions, objects...); };
  // `None` is let through, so that its error names the argument too.
  module.def(name, call, nb::arg(binding->keyword(Is)).none()...);
}

}  // namespace python
}  // namespace detail

inline namespace LOOPGRAD_BUILD {

/// Adds `fn`, on data of the types `Args`, to a Python module. `argument_names` serve as keywords and in errors.
template <Data... Args, Transformable F>
void bind(nanobind::module_& module, const char* name, const F& fn,
          const std::array<const char*, sizeof...(Args)>& argument_names = {}) {
  using Runner = decltype(loopgrad::prepare(fn, std::declval<const Args&>()...));
  using Binding = detail::python::Binding<Runner, std::remove_cvref_t<Args>...>;
  detail::python::define(module, name, std::make_shared<Binding>(fn, name, argument_names),
                         std::index_sequence_for<Args...>{});
}

}  // namespace LOOPGRAD_BUILD
}  // namespace loopgrad

#include <loopgrad/epilogue.inc>
