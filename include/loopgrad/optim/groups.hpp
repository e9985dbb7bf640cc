#pragma once

// What an optimiser accepts as parameters and as gradients.

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <loopgrad/data/leaf_access.hpp>
#include <string>
#include <type_traits>

namespace loopgrad {
namespace detail::optim {

using leaf_access::ElementType;

template <class A>
concept ParameterLeaf = leaf_access::Writable<A> && std::floating_point<ElementType<A>>;

template <class A>
concept GradientLeaf = (leaf_access::Contiguous<A> || is_sparse<A>) && std::floating_point<ElementType<A>>;

template <class A>
struct IsParameter : std::bool_constant<ParameterLeaf<A>> {};
template <class A>
struct IsGradient : std::bool_constant<GradientLeaf<A>> {};
template <class A>
struct IsWritableGradient
    : std::bool_constant<ParameterLeaf<A> || (GradientLeaf<A> && is_sparse<A> && !std::is_const_v<A>)> {};

/// The same kind of group, owning a scalar or tensor for each parameter.
template <class Parameters>
using DenseGroup = MapLeafTypes<Parameters, leaf_access::DenseType>;

template <class Parameters>
DenseGroup<Parameters> zeros_shaped_as(const Parameters& parameters) {
  return detail::map_leaves(parameters, [](const auto& leaf) { return leaf_access::zeros_shaped_as(leaf); });
}

/// Throws unless each leaf of `others` has the shape of its parameter.
template <class Parameters, class Others>
void check_shapes(const Parameters& parameters, const Others& others, const char* role, Site site) {
  std::size_t position = 0;
  detail::for_each_leaf_pair(parameters, others, [&]<class A, class B>(const A& parameter, const B& other) {
    static_assert(extents_may_agree<Argument<A>, Argument<B>>() && std::same_as<ElementType<A>, ElementType<B>>,
                  "loopgrad: a parameter, its gradient and its optimiser state need the same shape and element type");
    const auto expected = leaf_access::shape_of(parameter);
    const auto found = leaf_access::shape_of(other);
    if (!same_shape(expected, found)) {
      const std::string text = "parameter " + std::to_string(position) + " has the shape " +
                               leaf_access::shape_text(expected) + ", but its " + role + " has " +
                               leaf_access::shape_text(found);
      raise<ShapeError>(site, text.c_str());
    }
    ++position;
  });
}

[[noreturn, gnu::cold]] inline void refuse_setting(Site site, const char* name, const char* range, double value) {
  std::array<char, 32> digits{};
  std::to_chars(digits.data(), digits.data() + digits.size() - 1, value);
  raise<DomainError>(site, (std::string(name) + " must be " + range + ", but is " + digits.data()).c_str());
}

inline void check_not_negative(Site site, const char* name, double value) {
  if (!(value >= 0) || __builtin_isinf(value)) refuse_setting(site, name, "finite and at least 0", value);
}

inline void check_decay_rate(Site site, const char* name, double value) {
  if (!(value >= 0 && value < 1)) refuse_setting(site, name, "in [0, 1)", value);
}

/// A smaller epsilon would be 0 as a float, and an element that never had a gradient would become 0 / 0.
inline void check_epsilon(Site site, double value) {
  if (!(value >= 1e-37 && value <= 1e37)) refuse_setting(site, "epsilon", "in [1e-37, 1e37]", value);
}

}  // namespace detail::optim

/// A writable scalar, tensor, view or contiguous container of `float` or `double`, or a group of them.
template <class P>
concept ParameterGroup = detail::leaf_access::every_leaf<P, detail::optim::IsParameter>;

/// As `ParameterGroup`, but members may be `const` or `IndexedSlices`.
template <class G>
concept GradientGroup = detail::leaf_access::every_leaf<G, detail::optim::IsGradient>;

/// A `GradientGroup` with no `const` member.
template <class G>
concept WritableGradientGroup = detail::leaf_access::every_leaf<G, detail::optim::IsWritableGradient>;

}  // namespace loopgrad
