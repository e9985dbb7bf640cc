// `Program`: a function as types, as a listing and as a picture.
#pragma once

#include <loopgrad/inspect/listing.hpp>
#include <loopgrad/inspect/picture.hpp>
#include <loopgrad/transform/function.hpp>
#include <string>
#include <type_traits>

namespace loopgrad {
namespace detail {

namespace pass {

/// `Pass` is any that gives a graph.
template <class Call, template <class> class Pass>
struct Describe {
  static consteval FrozenDescription run() {
    FrozenDescription description;
    Describer(description, result_of<Pass<Call>>(), result_of<Call>()).run();
    return description;
  }
};

}  // namespace pass

template <class Call, template <class> class Pass>
struct Description {
  using Whole = pass::Describe<Call, Pass>;
  static constexpr DescriptionTable<pass::result_of<Whole>().pieces.table.size,
                                    pass::result_of<Whole>().pieces.children.size, pass::result_of<Whole>().names.size>
      table{pass::result_of<Whole>()};
};

template <class Call>
inline constexpr int stacks_of = stack_count(pass::result_of<pass::Simplify<Call>>());

template <class F, class... Traced>
struct Inspection {
  using Call = pass::Record<F, Traced...>;
  using Planned = Plan<F, Traced...>;
};

/// Stands in after a `static_assert` has failed, so that no other error follows.
struct Nothing {
  constexpr double operator()() const { return 0; }
};

template <class F, class... Args>
constexpr auto inspect() {
  using Body = typename Unwrapped<F>::type;
  if constexpr (!check_captures_nothing<F>() || !check_data<Args...>())
    return Inspection<Nothing>{};
  else if constexpr (!can_plan<Body, TracedArgument<Args>...>())
    return Inspection<Nothing>{};
  else
    return Inspection<Body, TracedArgument<Args>...>{};
}

/// For working on the library: the listing of the graph after `Pass`, such as `pass::Vectorise`.
template <template <class> class Pass, class F, class... Args>
std::string listing_after(const F& /*fn*/, const Args&... /*args*/) {
  return listing_of(Trees(Description<typename decltype(inspect<F, Args...>())::Call, Pass>::table));
}

}  // namespace detail

inline namespace LOOPGRAD_BUILD {

/// What the function of type `F` does with data of types `Args`. What the members contain may change between releases.
template <class F, class... Args>
class Program {
  using Inspection = decltype(detail::inspect<std::remove_cvref_t<F>, std::remove_cvref_t<Args>...>());
  using Described = detail::Description<typename Inspection::Call, detail::pass::Derive>;
  using Planned = typename Inspection::Planned;

 public:
  /// Typed expression trees, as described and derived.
  using Graph = typename detail::TreeAt<Described, Described::table.root>::type;

  /// The same after planning: what runs.
  using Kernels = detail::KernelsOf<Planned>;

  /// How many values its loops keep from every iteration.
  static constexpr int stacks = detail::stacks_of<typename Inspection::Call>;

  /// How many updates could not be done in place.
  static constexpr int copies = Planned::table.copies;

  /// `Graph` as a listing.
  [[nodiscard]] static std::string to_string() { return detail::listing_of(detail::Trees(Described::table)); }

  /// `Graph` for Graphviz.
  [[nodiscard]] static std::string to_dot() { return detail::picture_of(detail::Trees(Described::table)); }
};

}  // namespace LOOPGRAD_BUILD
}  // namespace loopgrad
