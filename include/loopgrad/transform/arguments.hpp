// Reads the user's data into a frame's inputs.
#pragma once

#include <cstddef>
#include <loopgrad/data/argument.hpp>
#include <loopgrad/data/group.hpp>
#include <loopgrad/exec/frame.hpp>
#include <loopgrad/trace/structure.hpp>
#include <loopgrad/transform/slices_arguments.hpp>
#include <utility>

namespace loopgrad {
namespace detail {

/// The kinds of leaf that an argument may have. Another header adds one, which must not be an aggregate, with:
///   `type`, what a function sees of it: any `TraceableGroup`, such as a struct round an `Expr`;
///   `static auto data(const A&)`, numbers or views in the form of `type`, which become its inputs.
template <class A>
struct TracedLeaf {};

template <class A, std::size_t... Axes>
auto expr_for(std::index_sequence<Axes...>)
    -> Expr<typename Argument<A>::value_type, Argument<A>::static_extents[Axes]...>;

template <LeafArgument A>
struct TracedLeaf<A> {
  using type = decltype(detail::expr_for<A>(std::make_index_sequence<Argument<A>::rank>{}));
};

template <class A>
concept AddedLeaf = requires(const A& leaf) { TracedLeaf<A>::data(leaf); };

template <class A>
struct IsData : std::bool_constant<LeafArgument<A> || AddedLeaf<A>> {};

template <class A>
using TracedLeafOf = typename TracedLeaf<A>::type;

}  // namespace detail

/// A number, a tensor, a view, a standard container of numbers, or a group of these.
template <class A>
concept Data = detail::all_leaves<A, detail::IsData>;

namespace detail {

/// What a function sees of an argument.
template <Data A>
using TracedArgument = MapLeafTypes<A, TracedLeafOf>;

/// What is planned for `F` on such data.
template <class F, Data... Args>
using BodyOn = typename BodyFor<F, std::tuple<Args...>, std::tuple<TracedArgument<Args>...>>::type;

template <class... Args>
constexpr bool check_data() {
  static_assert(
      (Data<Args> && ...),
      "loopgrad: an argument must be a number, a Tensor, a TensorView, a std::array, std::vector or std::span of "
      "numbers, or a group of arguments: a tuple, a std::array, a Hana Struct, or a struct of 1 to 16 public members "
      "with no constructor or base class");
  return (Data<Args> && ...);
}

/// Whether data can stand for the traced type `Wanted`: a number converts, and a `dyn` extent is checked later.
template <class Wanted, class A>
inline constexpr bool can_bind = false;
template <class T, std::size_t... Extents, LeafArgument A>
inline constexpr bool can_bind<Expr<T, Extents...>, A> =
    may_match(shape_in<Expr<T, Extents...>>, shape_in<TracedLeafOf<A>>) &&
    (std::same_as<T, typename Argument<A>::value_type> ||
     (sizeof...(Extents) == 0 && (std::is_floating_point_v<T> || (Integer<T> && Integer<A>))));
template <class Wanted, AddedLeaf A>
inline constexpr bool can_bind<Wanted, A> = std::same_as<Wanted, TracedLeafOf<A>>;
template <class... Wanted, class... Members>
inline constexpr bool can_bind<Types<Wanted...>, Types<Members...>> = (can_bind<Wanted, Members> && ...);
template <class Wanted, Alike<Wanted> A>
inline constexpr bool can_bind<Wanted, A> = can_bind<MembersOf<Wanted>, MembersOf<A>>;

/// Fills the banks in the order in which tracing numbered the inputs.
template <class Plan>
class InputReader {
 public:
  constexpr InputReader(Inputs<Plan>& inputs, Workspace<Plan>& memory) : inputs_(inputs), memory_(memory) {}

  template <class T, std::size_t... Extents, LeafArgument A>
  LOOPGRAD_INLINE constexpr void read(const Expr<T, Extents...>* /*wanted*/, const A& argument) {
    if constexpr (Plan::counts.sparse_leaves != 0) {
      const bool is_sparse = (Plan::counts.sparse_leaves & leaf_bit(leaves_++)) != 0;
      if constexpr (sizeof...(Extents) > 0)
        if (is_sparse) return add_rows<T, Extents...>(argument);
    }
    if constexpr (sizeof...(Extents) == 0)
      add_number(narrowed<T>(Argument<A>::value(argument)));
    else
      add_table<T, Extents...>(argument);
  }

  template <class Wanted, Group A>
  LOOPGRAD_INLINE constexpr void read(const Wanted* /*wanted*/, const A& group) {
    detail::for_each_member_as(MembersOf<Wanted>{}, group,
                               [this](const auto* wanted, const auto& member) { this->read(wanted, member); });
  }

  template <class Wanted, AddedLeaf A>
  LOOPGRAD_INLINE constexpr void read(const Wanted* wanted, const A& leaf) {
    read(wanted, TracedLeaf<A>::data(leaf));
  }

 private:
  template <class T, class From>
  LOOPGRAD_INLINE static constexpr T narrowed(From number) {
    if constexpr (Integer<T> && sizeof(T) < sizeof(From)) {
      if (!std::in_range<T>(number))
        raise<DomainError>({"argument", nullptr, 0}, "{} does not fit the 32-bit integer that was prepared for",
                           number);
    }
    return static_cast<T>(number);
  }

  template <class T>
  LOOPGRAD_INLINE constexpr void add_number(T number) {
    detail::slots_of<T>(inputs_.numbers)[numbers_[static_cast<int>(type_of<T>)]++] = number;
  }

  template <std::size_t Extent>
  LOOPGRAD_INLINE constexpr void add_extent(Int extent) {
    if constexpr (Extent == dyn) {
      add_number(extent);
    } else if (extent != static_cast<Int>(Extent)) {
      raise<ShapeError>({"argument", nullptr, 0}, "the extent {} was prepared for, but {} is given",
                        static_cast<Int>(Extent), extent);
    }
  }

  /// `elements(scratch)` may put them in memory that the executor keeps.
  template <class T, class Elements>
  LOOPGRAD_INLINE constexpr void add_tensor(Elements elements) {
    const int index = tensors_[static_cast<int>(type_of<T>)]++;
    detail::slots_of<const T*>(inputs_.tensors)[index] =
        elements(detail::slots_of<Buffer<T>>(memory_.converted)[index]);
  }

  template <std::size_t... Extents, class A>
  LOOPGRAD_INLINE constexpr void add_extents(const A& argument) {
    const auto extents = Argument<A>::extents(argument);
    std::size_t axis = 0;
    (add_extent<Extents>(extents[axis++]), ...);
  }

  template <class T, std::size_t... Extents, class A>
  LOOPGRAD_INLINE constexpr void add_table(const A& argument) {
    add_tensor<T>([&](Buffer<T>& scratch) { return Argument<A>::data(argument, scratch); });
    add_extents<Extents...>(argument);
  }

  /// A tensor that is given where slices were prepared for has every row.
  template <class T, std::size_t... Extents, class A>
  constexpr void add_rows(const A& argument) {
    if constexpr (IsRealSlices<A>::value) {
      add_tensor<T>([&](Buffer<T>& /*scratch*/) { return argument.values().data(); });
      add_extents<Extents...>(argument);
      add_tensor<Int>([&](Buffer<Int>& /*scratch*/) { return argument.indices().data(); });
      add_number(static_cast<Int>(argument.indices().size()));
    } else {
      const Int count = Argument<A>::extents(argument)[0];
      add_table<T, Extents...>(argument);
      add_tensor<Int>([&](Buffer<Int>& scratch) {
        Int* const all = scratch.reserve(count);
        for (Int k = 0; k < count; ++k) all[k] = k;
        return all;
      });
      add_number(count);
    }
  }

  Inputs<Plan>& inputs_;
  std::size_t leaves_ = 0;
  Workspace<Plan>& memory_;
  int numbers_[static_cast<int>(Type::float64) + 1]{};
  int tensors_[static_cast<int>(Type::float64) + 1]{};
};

}  // namespace detail
}  // namespace loopgrad
