// Finds the externals and units that a graph calls, and plans each unit for it.
#pragma once

#include <loopgrad/exec/unit_kernel.hpp>
#include <loopgrad/passes/link.hpp>
#include <loopgrad/transform/unit_passes.hpp>

namespace loopgrad::detail {

struct ListedRecipe {
  const Callee* callee;
  int start;  // in the graph's words
  Half half;
  Int batching;
  int first_step;  // in the list's own words
  int length;
};

/// The recipes of a graph's live calls, each once.
struct FrozenRecipes {
  Table<ListedRecipe> recipes;
  Table<Int> words;
};

constexpr FrozenRecipes recipes_in(const Graph& g) {
  FrozenRecipes found;
  const ByNode<bool> live = live_nodes(g);
  Table<bool> is_listed(g.words.size);
  for (int k = 1; k < g.nodes.size; ++k) {
    if ((g.nodes.items[k].traits & trait::call) == 0U || !live.items[k] || !has_callee(g.nodes.items[k])) continue;
    const int start = recipe_of(g, NodeId{k});
    if (std::exchange(is_listed[start], true)) continue;
    const int length = recipe_length(g, start) - Recipe::steps;
    found.recipes.push({&callee_of(g, start), start, static_cast<Half>(g.words[start + Recipe::half]),
                        g.words[start + Recipe::batching], found.words.size, length});
    for (int word = 0; word < length; ++word) found.words.push(g.words[start + Recipe::steps + word]);
  }
  return found;
}

template <int Count, int WordCount>
struct RecipeTable {
  static constexpr int count = Count;

  ListedRecipe recipes[Count + 1]{};
  Int words[WordCount + 1]{};

  constexpr explicit RecipeTable(const FrozenRecipes& found) {
    for (int k = 0; k < Count; ++k) recipes[k] = found.recipes.items[k];
    for (int k = 0; k < WordCount; ++k) words[k] = found.words.items[k];
  }
};

namespace pass {

template <class Pass>
struct FindRecipes {
  static consteval FrozenRecipes run() { return recipes_in(result_of<Pass>()); }
};

}  // namespace pass

template <class Pass>
inline constexpr RecipeTable<pass::result_of<pass::FindRecipes<Pass>>().recipes.size,
                             pass::result_of<pass::FindRecipes<Pass>>().words.size>
    recipe_table{pass::result_of<pass::FindRecipes<Pass>>()};

template <class Kind, Half Which, Int Batch, Int... Steps>
struct CallForRecipe {
  using type = pass::HalfOf<pass::Derivative<Kind, Steps...>, Which, Batch>;
};
template <class Kind, Int... Steps>
struct CallForRecipe<Kind, both_halves, 0, Steps...> {
  using type = std::conditional_t<sizeof...(Steps) == 0, Kind, pass::Derivative<Kind, Steps...>>;
};

/// What recipe `K` after `Pass` runs: the kernel of an external, or what the passes of a unit take as their `Call`.
template <class Pass, int K, class Words = std::make_integer_sequence<int, recipe_table<Pass>.recipes[K].length>>
struct CallAt;
template <class Pass, int K, int... Words>
struct CallAt<Pass, K, std::integer_sequence<int, Words...>>
    : CallForRecipe<KindOfCallee<recipe_table<Pass>.recipes[K].callee>, recipe_table<Pass>.recipes[K].half,
                    recipe_table<Pass>.recipes[K].batching,
                    recipe_table<Pass>.words[recipe_table<Pass>.recipes[K].first_step + Words]...> {};

template <class Pass>
using RecipeIndices = std::make_integer_sequence<int, recipe_table<Pass>.count>;

/// What Link needs of a callee. Only a whole derivative has anything to give.
template <class Call>
struct Linkable {
  static constexpr bool is_whole_derivative = false;

  static consteval bool is_ready() { return true; }
  static constexpr KnownCut cut(int /*recipe*/) { return {}; }
};

template <class Unit, Int... Steps>
struct Linkable<pass::Derivative<Unit, Steps...>> {
  using Whole = pass::Derivative<Unit, Steps...>;
  static constexpr bool is_whole_derivative = true;

  static consteval bool is_ready() {
    if constexpr (!check_pass<outcome<Unit>.is_large, pass::Derive<Whole>>())
      return false;
    else if constexpr (!CalleesOf<Whole>::can_link())
      return false;
    else
      return check_limits<outcome<pass::Derive<Whole>>.is_large>(
          pass::List<pass::Simplify<Whole>, pass::Linked<Whole>>{});
  }

  static constexpr KnownCut cut(int recipe) { return {recipe, cut_table<Whole>.bundles, cut_table<Whole>.forms}; }
};

template <class Call, class Indices = RecipeIndices<pass::Simplify<Call>>>
struct LinkedCallees;

template <class Call, int... Ks>
struct LinkedCallees<Call, std::integer_sequence<int, Ks...>> {
  using Simplified = pass::Simplify<Call>;
  template <int K>
  using At = Linkable<typename CallAt<Simplified, K>::type>;

  static constexpr bool are_ready = std::conjunction_v<std::bool_constant<At<Ks>::is_ready()>...>;

  static consteval Graph link() {
    if constexpr (std::disjunction_v<std::bool_constant<At<Ks>::is_whole_derivative>...>) {
      const KnownCut cuts[] = {At<Ks>::cut(recipe_table<Simplified>.recipes[Ks].start)...};
      return finished(linked(pass::result_of<Simplified>(), cuts));
    } else {
      return pass::result_of<Simplified>();
    }
  }
};

namespace pass {

/// The first half of Link.
template <class Call>
struct CallHalves {
  static consteval Graph run() { return LinkedCallees<Call>::link(); }
};

template <class Call>
struct Link {
  static consteval Graph run() {
    if (!has_directions(result_of<CallHalves<Call>>())) return result_of<CallHalves<Call>>();
    return finished(with_calls_batched(result_of<CallHalves<Call>>()));
  }
};

}  // namespace pass

template <class Call>
struct PlannedUnit : decltype(plan_of<Call>()) {};

/// The whole was within the compiler's limits, so no pass is tried first.
template <class Whole, Half Which, Int Batch>
struct PlannedUnit<pass::HalfOf<Whole, Which, Batch>>
    : decltype(optimised_plan<pass::HalfOf<Whole, Which, Batch>, false>()) {};

template <class Call>
struct UnitRole {
  static constexpr Half half = both_halves;
};
template <class Whole, Half Which, Int Batch>
struct UnitRole<pass::HalfOf<Whole, Which, Batch>> {
  static constexpr Half half = Which;
  static constexpr const auto& cut = cut_table<Whole>;
  static constexpr int early_value_count = UnitOf<typename Whole::Recorded>::result_count;
};

/// As `Plan` is for a whole program.
template <class Call>
struct UnitPlan : PlannedUnit<Call>, UnitRole<Call> {
  using PlannedUnit<Call>::table;
  using Callees = typename CalleesOf<Call>::List;
  static constexpr SlotCounts counts = table.counts;

  /// The outputs that are results of the call as they are.
  static constexpr int value_count = [] {
    if constexpr (UnitRole<Call>::half == early_half)
      return UnitRole<Call>::early_value_count;
    else
      return table.pieces[table.outputs].count;
  }();
};

template <class Call>
struct RunnerFor {
  using type = UnitKernel<UnitPlan<Call>>;
  static constexpr void reserve(UnitMemory& memory) { type::reserve(memory); }
};
template <class... Parts>
struct RunnerFor<ExternalKernel<Parts...>> {
  using type = ExternalKernel<Parts...>;
  static constexpr void reserve(UnitMemory& /*memory*/) {}
};

/// The callees of a plan. All calls with one recipe share its memory.
template <class Pass, class Indices = RecipeIndices<Pass>>
struct CalleeList;

template <class Pass, int... Ks>
struct CalleeList<Pass, std::integer_sequence<int, Ks...>> {
  static constexpr int count = sizeof...(Ks);

  template <int K>
  using At = typename RunnerFor<typename CallAt<Pass, K>::type>::type;

  static constexpr void reserve([[maybe_unused]] UnitMemory* memories) {
    [[maybe_unused]] const bool reserved[] = {
        true, (RunnerFor<typename CallAt<Pass, Ks>::type>::reserve(memories[Ks]), true)...};
  }

  static consteval std::size_t position_of(Int recipe) {
    std::size_t position = 0;
    while (recipe_table<Pass>.recipes[position].start != recipe) ++position;
    return position;
  }
};

template <class Call>
struct CalleesOf<Call, true> {
  static consteval bool can_link() {
    if constexpr (check_limits<outcome<pass::Derive<Call>>.is_large>(pass::List<pass::Simplify<Call>>{}))
      return LinkedCallees<Call>::are_ready;
    else
      return false;
  }

  struct List : CalleeList<pass::Link<Call>> {};
};

}  // namespace loopgrad::detail
