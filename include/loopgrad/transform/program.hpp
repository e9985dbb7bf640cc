// `Program`: a function as types, as a listing and as a picture.
#pragma once

#include <loopgrad/inspect/picture.hpp>
#include <loopgrad/transform/function.hpp>
#include <string>
#include <type_traits>

namespace loopgrad {
namespace detail {

namespace pass {

template <class Call>
struct Describe {
  static consteval FrozenDescription run() { return Describer(result_of<Derive<Call>>(), result_of<Call>()).run(); }
};

}  // namespace pass

template <class F, class... Traced>
struct Description {
  using Whole = pass::Describe<pass::Record<F, Traced...>>;
  static constexpr DescriptionTable<pass::result_of<Whole>().pieces.size, pass::result_of<Whole>().children.size,
                                    pass::result_of<Whole>().names.size>
      table{pass::result_of<Whole>()};
};

template <class F, class... Traced>
struct Inspection {
  using Described = Description<F, Traced...>;
  using Planned = Plan<F, Traced...>;
};

/// Stands in after a `static_assert` has failed, so that no other error follows.
struct Nothing {
  constexpr double operator()() const { return 0; }
};

template <class F, class... Args>
constexpr auto inspect() {
  using Body = typename Unwrapped<F>::type;
  if constexpr (!check_captures_nothing<F>() || !check_data<Args...>()) {
    return Inspection<Nothing>{};
  } else if constexpr (!can_plan<Body, TracedArgument<Args>...>()) {
    return Inspection<Nothing>{};
  } else {
    return Inspection<Body, TracedArgument<Args>...>{};
  }
}

}  // namespace detail

inline namespace LOOPGRAD_BUILD {

/// What the function of type `F` does with data of types `Args`. What the members contain may change between releases.
template <class F, class... Args>
class Program {
  using Inspection = decltype(detail::inspect<std::remove_cvref_t<F>, std::remove_cvref_t<Args>...>());
  using Described = typename Inspection::Described;
  using Planned = typename Inspection::Planned;

 public:
  /// Typed expression trees, as described and derived.
  using Graph = typename detail::TreeAt<Described, Described::table.root>::type;

  /// The same after planning: what runs.
  using Kernels = detail::KernelsOf<Planned>;

  /// How many values its loops keep from every trip.
  static constexpr int stacks = Planned::table.stacks;

  /// How many updates could not be done in place.
  static constexpr int copies = Planned::table.copies;

  /// `Graph` as a listing.
  [[nodiscard]] static std::string to_string() { return detail::Listing<>(Described::table).text(); }

  /// `Graph` for Graphviz.
  [[nodiscard]] static std::string to_dot() { return detail::Picture<>(Described::table).text(); }
};

}  // namespace LOOPGRAD_BUILD
}  // namespace loopgrad
