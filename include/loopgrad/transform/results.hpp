// The types of a program's results, and how its outputs get there. A result may be the call's own argument, so all
// that can fail (`stage`) is done before anything changes (`commit`).
#pragma once

#include <array>
#include <loopgrad/data/indexed_slices.hpp>
#include <loopgrad/data/tensor.hpp>
#include <loopgrad/transform/pipeline.hpp>
#include <utility>

namespace loopgrad::detail {

/// One scalar or tensor. `Tree` is a list of its place and its extents.
template <class Leaf, class Tree>
struct LeafResult;

template <class T, class Value>
struct LeafResult<Expr<T>, Node<op::List, Value>> {
  using type = T;

  static constexpr T blank() { return {}; }
  template <class F>
  LOOPGRAD_INLINE static constexpr void stage(F& /*frame*/, T& /*result*/, bool /*lasting*/) {}
  template <class F>
  LOOPGRAD_INLINE static constexpr void commit(F& frame, T& result) {
    result = Evaluate<Value>::run(frame);
  }
};

template <class T, std::size_t First, std::size_t... Rest, int Index, Storage Where, class... Extents>
  requires(Where != Storage::rows)
struct LeafResult<Expr<T, First, Rest...>, Node<op::List, Ref<Index, T, Where>, Extents...>> {
  using type = Tensor<T, First, Rest...>;
  using Place = Evaluate<Ref<Index, T, Where>>;
  static constexpr bool is_inline = TensorAccess::is_inline<type>;
  static constexpr bool is_tiny = is_inline && (First * ... * Rest) <= 36;

  static constexpr type blank() { return TensorAccess::unallocated<type>(); }

  template <class F>
  LOOPGRAD_INLINE static constexpr void stage([[maybe_unused]] F& frame, [[maybe_unused]] type& result,
                                              [[maybe_unused]] bool lasting) {
    if constexpr (!is_inline && Where == Storage::heap) {
      if (lasting && TensorAccess::buffer(result).capacity() != Place::run(frame).capacity())
        detail::equalise(TensorAccess::buffer(result), Place::run(frame));
    } else if constexpr (!is_inline) {
      TensorAccess::buffer(result).reserve((Evaluate<Extents>::run(frame) * ...));
    }
  }

  template <class F>
  LOOPGRAD_INLINE static constexpr void commit(F& frame, type& result) {
    TensorAccess::set_shape(result, {Evaluate<Extents>::run(frame)...});
    if constexpr (!is_inline && Where == Storage::heap) {
      TensorAccess::buffer(result).swap(Place::run(frame));
    } else if constexpr (is_tiny) {
      // One by one, elements go from registers to the result; a wide load would wait for their stores.
      copy_each(detail::elements(Place::run(frame)), result.data(), std::make_index_sequence<(First * ... * Rest)>{});
    } else {
      detail::copy_elements<T>(detail::elements(Place::run(frame)), result.size(), result.data());
    }
  }

  template <std::size_t... Is>
  LOOPGRAD_INLINE static constexpr void copy_each([[maybe_unused]] const T* from, [[maybe_unused]] T* to,
                                                  std::index_sequence<Is...> /*positions*/) {
    ((to[Is] = from[Is]), ...);
  }
};

template <class T, std::size_t First, std::size_t... Rest, int Index, class... Extents>
struct LeafResult<Expr<T, First, Rest...>, Node<op::List, Ref<Index, T, Storage::rows>, Extents...>> {
  using type = IndexedSlices<T, First, Rest...>;
  using Place = Evaluate<Ref<Index, T, Storage::rows>>;

  static constexpr type blank() { return {}; }

  template <class F>
  LOOPGRAD_INLINE static constexpr void stage(F& frame, type& result, bool /*lasting*/) {
    const RowAccumulator<T>& sum = Place::run(frame);
    // Sorting needs room for the indices twice.
    SlicesAccess::reserve(result, 2 * sum.count(), sum.row_size());
  }

  template <class F>
  LOOPGRAD_INLINE static constexpr void commit(F& frame, type& result) {
    Buffer<Int> indices;
    Buffer<T> rows;
    SlicesAccess::adopt(result, indices, rows, 0, result.dense_shape());
    Place::run(frame).write_sorted(indices, rows);
    SlicesAccess::adopt(result, indices, rows, Place::run(frame).count(), {Evaluate<Extents>::run(frame)...});
  }
};

/// The part of a result that the traced type `V` stands for, whose first output is `First`.
template <class P, class V, int First>
struct Result : LeafResult<V, OutputAt<P, First>> {};

template <class Whole, class Positions, class... Parts>
struct CompoundResult;

template <class Whole, std::size_t... Is, class... Parts>
struct CompoundResult<Whole, std::index_sequence<Is...>, Parts...> {
  using type = Whole;

  static constexpr type blank() { return BracesOf<type>{Parts::blank()...}; }

  template <class F>
  LOOPGRAD_INLINE static constexpr void stage([[maybe_unused]] F& frame, [[maybe_unused]] type& result,
                                              [[maybe_unused]] bool lasting) {
    (Parts::stage(frame, detail::member_at<Is>(result), lasting), ...);
  }

  template <class F>
  LOOPGRAD_INLINE static constexpr void commit([[maybe_unused]] F& frame, [[maybe_unused]] type& result) {
    (Parts::commit(frame, detail::member_at<Is>(result)), ...);
  }
};

template <class... Members>
constexpr int leaves_before(std::size_t position) {
  int count = 0;
  [[maybe_unused]] std::size_t at = 0;
  ((count += at++ < position ? leaves_in<Members> : 0), ...);
  return count;
}

template <class P, int First, class G, class... Members, std::size_t... Is>
  requires(!is_std_array<G>)
auto group_result(Types<Members...>, std::index_sequence<Is...>)
    -> CompoundResult<GroupWith<G, typename Result<P, Members, First + leaves_before<Members...>(Is)>::type...>,
                      std::index_sequence<Is...>, Result<P, Members, First + leaves_before<Members...>(Is)>...>;

template <class P, int First, class G, class E, std::size_t... Is>
  requires is_std_array<G>
auto group_result(Types<E>, std::index_sequence<Is...>)
    -> CompoundResult<GroupWith<G, typename Result<P, E, First>::type>, std::index_sequence<Is...>,
                      Result<P, E, First + (leaves_in<E> * static_cast<int>(Is))>...>;

template <class P, Group G, int First>
struct Result<P, G, First>
    : decltype(detail::group_result<P, First, G>(MembersOf<G>{}, std::make_index_sequence<member_count<G>>{})) {};

template <class P>
using WholeResult = Result<P, typename P::Output, 0>;

}  // namespace loopgrad::detail
