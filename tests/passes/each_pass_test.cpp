// Each pass, run at run time on a small graph. The frozen tables take megabytes, so they are on the heap.
#include <doctest/doctest.h>

#include <bit>
#include <cmath>
#include <memory>
#include <set>

#include "graphs.hpp"

namespace graphs {
namespace {

bool is_sound(const Graph& g) { return verify(g).invariant == Invariant::holds && g.diagnostic == Diagnostic::none; }

/// The one node of `Op` that the outputs need.
template <class Op>
NodeId only(const Graph& g) {
  REQUIRE(count_of<Op>(g) == 1);
  return all_of<Op>(g)[0];
}

/// Straight scalar code, whose one input is `x`.
double value_of(const Graph& g, NodeId node, double x) {
  const Vertex& v = g[g.resolved(node)];
  const auto operand = [&](int position) { return value_of(g, v.in[position], x); };
  switch (v.op) {
    case code<op::Input>:
      return x;
    case code<op::Constant>:
      return std::bit_cast<double>(v.attribute);
    case code<op::Add>:
      return operand(0) + operand(1);
    case code<op::Mul>:
      return operand(0) * operand(1);
    case code<op::Sin>:
      return std::sin(operand(0));
    default:
      REQUIRE(v.op == code<op::Cos>);
      return std::cos(operand(0));
  }
}

/// Makes the gradient of `f` at the first input an output.
template <class F>
void derive(Builder& g, F f) {
  static RuleTable<GraphOpcodes> table;
  g.derivation.rules = table.rules;
  load_rule<op::Sin>(g);
  Nodes inputs;
  Nodes outputs;
  Nodes seeds;
  inputs.push(fresh_identity(g, scalar_input(g, 0)));
  outputs.push(f(inputs[0]));
  seeds.push(g.number(Type::float64, 1));
  g.outputs.push(pull_back(g, outputs, seeds, inputs)[0]);
}

TEST_CASE("Derive sums the contributions of every use") {
  Builder g = empty_graph();
  derive(g, [&](NodeId x) { return compute<op::Mul>(g, x, compute<op::Sin>(g, x)); });
  CHECK(is_sound(g));
  CHECK(value_of(g, g.outputs[0], 0.7) == doctest::Approx(std::sin(0.7) + (0.7 * std::cos(0.7))));
}

TEST_CASE("Derive answers a loop with a second one, which reads a stack") {
  Builder g = empty_graph();
  derive(g,
         [&](NodeId x) { return loop(g, trip_count(g), x, [&](NodeId, NodeId h) { return compute<op::Sin>(g, h); }); });
  CHECK(is_sound(g));
  CHECK(count_of<op::While>(g) == 2);
  CHECK(g[only<op::Stack>(g)].in[op::Stack::loop] == g.parent_of(only<op::Sin>(g)));
  CHECK(g.parent_of(only<op::Cos>(g)) != g.parent_of(only<op::Sin>(g)));
}

TEST_CASE("Simplify drops what is unused, folds numbers and sees through wrappers") {
  Builder g = empty_graph();
  const NodeId x = scalar_input(g, 0);
  compute<op::Exp>(g, x);
  const NodeId two = g.number(Type::float64, 2);
  const NodeId five = g.make(code<op::Add>, Type::float64, no_axes, two, g.number(Type::float64, 3));
  g.outputs.push(compute<op::Mul>(g, five, g.make(code<op::StopGradient>, Type::float64, no_axes, x)));
  const Builder after = simplified(g);
  CHECK(is_sound(after));
  CHECK(value_of(after, after.outputs[0], 3) == 15);
  CHECK(count_of<op::Add>(after) == 0);
  for (const Vertex& v : after.nodes) CHECK(v.op != code<op::Exp>);
}

TEST_CASE("Simplify moves invariant work out of a loop, but not a check") {
  Builder g = empty_graph();
  const NodeId xs = vector_input(g, 0);
  const NodeId x = scalar_input(g, 0);
  const NodeId position = scalar_input(g, 2, Type::int64);
  g.outputs.push(loop(g, trip_count(g), x, [&](NodeId, NodeId h) {
    const NodeId checked = g.make(code<op::CheckIndex>, Type::int64, no_axes, position, g.extent(xs, 0));
    return compute<op::Add>(g, compute<op::Mul>(g, h, compute<op::Exp>(g, x)), row(g, xs, checked));
  }));
  REQUIRE(g[only<op::Exp>(g)].region != root_region);
  const Builder after = simplified(g);
  CHECK(is_sound(after));
  CHECK(after[only<op::Exp>(after)].region == root_region);
  CHECK(after.is_loop(after[only<op::CheckIndex>(after)].region));
  CHECK(count_of<op::Cond>(after) == 0);
}

TEST_CASE("Simplify inverts a loop from which vast work would leave") {
  Builder g = empty_graph();
  const NodeId xs = vector_input(g, 0);
  const NodeId count = trip_count(g);
  g.outputs.push(loop(g, count, scalar_input(g, 0), [&](NodeId, NodeId h) {
    const NodeId outer = product(g, {xs, 0, ProductSide::absent}, {xs, 0, ProductSide::absent});
    return compute<op::Mul>(g, h, total(g, outer));
  }));
  const Builder after = simplified(g);
  CHECK(is_sound(after));
  const RegionId runs = after.region_of(only<op::Cond>(after));
  CHECK(after[only<op::While>(after)].region == runs);
  CHECK(after[only<op::MatMul>(after)].region == runs);
  CHECK(after.is<op::Input>(after[only<op::Merge>(after)].in[op::Merge::if_false]));
}

TEST_CASE("Simplify gives tanh and its slope one core") {
  Builder g = empty_graph();
  const NodeId x = scalar_input(g, 0);
  g.outputs.push(compute<op::Tanh>(g, x));
  CHECK(count_of<op::TanhCore>(simplified(g)) == 0);
  g.outputs.push(compute<op::TanhSlope>(g, x));
  const Builder after = simplified(g);
  CHECK(is_sound(after));
  CHECK(after[only<op::TanhOfCore>(after)].in[op::TanhOfCore::core] == only<op::TanhCore>(after));
  CHECK(after[only<op::TanhSlopeOfCore>(after)].in[op::TanhSlopeOfCore::core] == only<op::TanhCore>(after));
}

NodeId log_or_exp(Builder& g, NodeId x) {
  const NodeId is_positive = compute<op::Less>(g, g.number(Type::float64, 0), x);
  return branch(g, is_positive, [&] { return compute<op::Log>(g, x); }, [&] { return compute<op::Exp>(g, x); });
}

TEST_CASE("ConvertIfs selects in place of a branch, and shields the side that is not taken") {
  Builder g = empty_graph();
  g.outputs.push(sum_over(g, vector_input(g, 0), [&](NodeId x) { return log_or_exp(g, x); }));
  const Builder before = simplified(g);
  CHECK(has_ifs_to_convert(before));
  const Builder after = with_ifs_converted(before);
  CHECK(is_sound(after));
  CHECK(count_of<op::Cond>(after) == 0);
  CHECK(after.is<op::Where>(after[only<op::Log>(after)].in[op::Log::x]));
  CHECK(after.is<op::Where>(after[only<op::Exp>(after)].in[op::Exp::x]));
}

TEST_CASE("ConvertIfs and Vectorise leave a loop whose trips depend on each other") {
  Builder g = empty_graph();
  g.outputs.push(loop(g, trip_count(g), scalar_input(g, 0), [&](NodeId, NodeId h) { return log_or_exp(g, h); }));
  const Builder after = vectorised(with_ifs_converted(simplified(g)));
  CHECK(is_sound(after));
  CHECK(count_of<op::Cond>(after) == 1);
  CHECK(after.rank_of(only<op::Log>(after)) == 0);
}

TEST_CASE("Vectorise gives the scalars of an independent loop an axis") {
  Builder g = empty_graph();
  g.outputs.push(sum_over(g, vector_input(g, 0), [&](NodeId x) { return compute<op::Exp>(g, x); }));
  const Builder before = simplified(g);
  CHECK(has_loops_to_vectorise(before));
  const Builder after = vectorised(before);
  CHECK(is_sound(after));
  CHECK(after.rank_of(only<op::Exp>(after)) == 1);
  CHECK(after.rank_of(after.outputs[0]) == 0);
}

TEST_CASE("FuseLoops makes one loop of a sum and its gradient") {
  Builder g = empty_graph();
  const NodeId xs = vector_input(g, 0);
  derive(g, [&](NodeId w) {
    g.outputs.push(sum_over(g, xs, [&](NodeId x) { return compute<op::Exp>(g, compute<op::Mul>(g, w, x)); }));
    return g.outputs[0];
  });
  const Builder before = simplified(g);
  CHECK(count_of<op::While>(before) == 2);
  const Builder after = with_loops_fused(before);
  CHECK(is_sound(after));
  CHECK(after.parent_of(only<op::Exp>(after)) == only<op::While>(after));
}

TEST_CASE("FuseLoops scatters into a dense term, in place of zeros that are added to it") {
  Builder g = empty_graph();
  const NodeId xs = vector_input(g, 0);
  const NodeId ids = vector_input(g, 0, Type::int64);
  const NodeId scattered = loop(g, g.extent(ids, 0), zeros_like(g, xs), [&](NodeId i, NodeId table) {
    return update(g, code<op::AddInto>, table, row_map(1, row(g, ids, i)), g.number(Type::float64, 1));
  });
  g.outputs.push(compute<op::Add>(g, scattered, compute<op::Exp>(g, xs)));
  REQUIRE(has_loops_to_fuse(g));
  const Builder after = with_loops_fused(g);
  CHECK(is_sound(after));
  CHECK(initial_of(after, only<op::State>(after)) == only<op::Exp>(after));
  CHECK(count_of<op::Add>(after) == 0);
}

TEST_CASE("FuseRows makes a loop of two sums over short rows, and Scalarise splits those rows") {
  Builder g = empty_graph();
  const NodeId shape = g.list({trip_count(g), g.integer(4)});
  const NodeId x = g.make(code<op::Input>, Type::float64, shape, no_node);
  const NodeId lengths = unreduce(g, total(g, compute<op::Square>(g, x), 1), shape, 1);
  g.outputs.push(total(g, compute<op::Exp>(g, compute<op::Div>(g, x, lengths)), 1));
  const Builder by_rows = with_rows_fused(simplified(g));
  CHECK(is_sound(by_rows));
  CHECK(by_rows.parent_of(only<op::Exp>(by_rows)) == only<op::While>(by_rows));
  CHECK(by_rows.rank_of(only<op::Exp>(by_rows)) == 1);

  const Builder split = scalarised(by_rows, register_loops(by_rows, live_nodes(by_rows)));
  CHECK(is_sound(split));
  CHECK(count_of<op::Exp>(split) == 4);
  CHECK(split.rank_of(widest<op::Exp>(split)) == 0);
}

std::unique_ptr<const Schedule> schedule_of(const Graph& g) {
  return std::unique_ptr<const Schedule>(new Schedule(scheduled(g)));  // `make_unique` would copy it from the stack
}

std::unique_ptr<const Uses> uses_of(const Graph& g) {
  return std::unique_ptr<const Uses>(new Uses(fused(g, *schedule_of(g))));
}

/// The position of a step, or -1.
int position_of(const Schedule& schedule, StepKind kind, NodeId node) {
  for (int k = 0; k < schedule.steps.size; ++k)
    if (schedule.steps[k].kind == kind && schedule.steps[k].node == node) return k;
  return -1;
}

TEST_CASE("Schedule brackets a loop's body, and leaves out what is unused") {
  Builder g = empty_graph();
  const NodeId x = scalar_input(g, 0);
  const NodeId unused = compute<op::Exp>(g, x);
  g.outputs.push(loop(g, trip_count(g), x, [&](NodeId, NodeId h) { return compute<op::Sin>(g, h); }));
  const auto schedule = schedule_of(g);
  const Step in_order[] = {{StepKind::value, x, {}},
                           {StepKind::start, only<op::State>(g), {}},
                           {StepKind::open, only<op::While>(g), {}},
                           {StepKind::value, only<op::Sin>(g), {}},
                           {StepKind::end, only<op::While>(g), {}},
                           {StepKind::close, only<op::While>(g), {}},
                           {StepKind::output, g.outputs[0], {}}};
  int last = -1;
  for (const Step& step : in_order) {
    const int position = position_of(*schedule, step.kind, step.node);
    CHECK(position > last);
    last = position;
  }
  CHECK(position_of(*schedule, StepKind::value, unused) == -1);
}

TEST_CASE("Fuse computes a value inside its one reader, and stores what a product or the caller needs") {
  Builder g = empty_graph();
  const NodeId sums = compute<op::Add>(g, vector_input(g, 0), vector_input(g, 1));
  const NodeId sines = compute<op::Sin>(g, sums);
  g.outputs.push(sines);
  const NodeId powers = compute<op::Exp>(g, vector_input(g, 0));
  g.outputs.push(product(g, {powers, 0, ProductSide::absent}, {powers, 0, ProductSide::absent}));
  const auto uses = uses_of(g);
  CHECK(uses->of[sums].is_lazy);
  CHECK_FALSE(uses->of[sines].is_lazy);
  CHECK_FALSE(uses->of[powers].is_lazy);
}

TEST_CASE("Fuse marks a long sum of floats to spill, and not one of doubles") {
  for (const Type type : {Type::float32, Type::float64}) {
    Builder g = empty_graph();
    g.outputs.push(sum_over(g, vector_input(g, 0, type), [](NodeId x) { return x; }));
    const auto uses = uses_of(g);
    bool spills = false;
    for (NodeId node{1}; node < g.nodes.size; ++node) spills = spills || uses->of[node].long_sum == only<op::State>(g);
    CHECK(spills == (type == Type::float32));
  }
}

std::unique_ptr<writer::State> written(const Graph& g) {
  const auto schedule = schedule_of(g);
  const auto uses = uses_of(g);
  const auto recording = std::make_unique<FrozenRecording>();
  auto state = std::make_unique<writer::State>();
  while (!state->is_finished) writer::write_part(*state, g, *schedule, *uses, *recording);
  return state;
}

/// Calls `visit` with each node of `Op` in a tree of the plan.
template <class Op, class Visit>
void visit_pieces(const Pieces& pieces, PieceId tree, Visit visit) {
  const Piece& piece = pieces[tree];
  if (piece.kind != PieceKind::node) return;
  if (piece.value == code<Op>) visit(tree);
  for (int k = 0; k < piece.count; ++k) visit_pieces<Op>(pieces, pieces.children[piece.children + k], visit);
}

template <class Op>
int times_written(const FrozenPlan& plan) {
  int count = 0;
  visit_pieces<Op>(plan.pieces, plan.root, [&](PieceId) { ++count; });
  return count;
}

TEST_CASE("Write makes one buffer for a chain of elementwise operations") {
  Builder g = empty_graph();
  g.outputs.push(compute<op::Sin>(g, compute<op::Add>(g, vector_input(g, 0), vector_input(g, 1))));
  const auto state = written(g);
  CHECK(times_written<op::Sin>(state->plan) == 1);
  CHECK(state->plan.counts.of(Storage::heap, Type::float64) == 1);
}

TEST_CASE("Write updates in place unless the old value is read later") {
  for (const bool is_read_later : {false, true}) {
    Builder g = empty_graph();
    const NodeId sines = compute<op::Sin>(g, vector_input(g, 0));
    const NodeId x = scalar_input(g, 0);
    g.outputs.push(loop(g, g.extent(sines, 0), sines, [&](NodeId i, NodeId xs) {
      return update(g, code<op::Write>, xs, IndexMap{}.add(IndexMap::fixed, i), x);
    }));
    if (is_read_later) g.outputs.push(sines);
    const auto state = written(g);
    CHECK(times_written<op::While>(state->plan) == 1);
    CHECK(state->plan.counts.of(Storage::heap, Type::float64) == (is_read_later ? 2 : 1));
  }
}

/// h = sin(h) h + k for each k below `steps`.
Builder unrolled(int steps) {
  Builder g = empty_graph();
  NodeId h = scalar_input(g, 0);
  for (int k = 0; k < steps; ++k)
    h = compute<op::Add>(g, compute<op::Mul>(g, compute<op::Sin>(g, h), h), g.number(Type::float64, k));
  g.outputs.push(h);
  return g;
}

TEST_CASE("Write goes on in parts, and loses no statement between them") {
  constexpr int steps = 4000;
  const auto state = written(unrolled(steps));
  REQUIRE(state->graph.nodes.size > 0);
  CHECK(times_written<op::Sin>(state->plan) == steps);
}

TEST_CASE("Share gives statements of one form one tree") {
  constexpr int steps = 600;
  const auto state = written(unrolled(steps));
  FrozenPlan& plan = state->plan;
  const auto distinct_sines = [&] {
    std::set<PieceId> trees;
    visit_pieces<op::Sin>(plan.pieces, plan.root, [&](PieceId tree) { trees.insert(tree); });
    return trees.size();
  };
  REQUIRE(distinct_sines() == steps);
  share_patterns(plan);
  CHECK(distinct_sines() < 10);
  CHECK(times_written<op::Sin>(plan) == steps);
}

// The verifier.

/// A sound graph for a test to break: `outside` reads the result of a loop whose body holds `inside`.
struct Broken {
  Builder g = empty_graph();
  NodeId xs = vector_input(g, 0);
  NodeId x = scalar_input(g, 0);
  NodeId count = trip_count(g);
  NodeId inside = no_node;
  NodeId result = loop(g, count, x, [&](NodeId, NodeId h) { return inside = compute<op::Sin>(g, h); });
  NodeId outside = compute<op::Mul>(g, result, x);
  NodeId last = compute<op::Exp>(g, outside);

  Broken() {
    g.outputs.push(last);
    g.outputs.push(xs);
    REQUIRE(is_sound(g));
  }

  void check_found(Invariant invariant, NodeId node) const {
    const Violation found = verify(g);
    CHECK(found.invariant == invariant);
    CHECK(found.node == node);
    CHECK(found.operation == g[node].op);
  }
};

TEST_CASE_FIXTURE(Broken, "the verifier finds an operation that was changed without its traits") {
  g.edit(inside).op = code<op::Neg>;
  check_found(Invariant::traits_are_those_of_the_operation, inside);
}

TEST_CASE_FIXTURE(Broken, "the verifier finds an operand too few or too many") {
  g.edit(outside).in[op::Mul::right] = no_node;
  check_found(Invariant::operands_are_as_listed, outside);
  g.edit(inside).in[1] = x;
  check_found(Invariant::operands_are_as_listed, inside);
}

TEST_CASE_FIXTURE(Broken, "the verifier finds a value that is read before it is computed") {
  g.edit(outside).in[op::Mul::right] = last;
  check_found(Invariant::operands_come_first, outside);
}

TEST_CASE_FIXTURE(Broken, "the verifier finds a value that escapes its loop") {
  g.outputs.push(inside);
  check_found(Invariant::operands_are_in_sight, inside);
  g.edit(outside).in[op::Mul::right] = inside;
  check_found(Invariant::operands_are_in_sight, outside);
}

TEST_CASE_FIXTURE(Broken, "the verifier finds a node that is in no region's order") {
  const NodeId lost = g.detached(code<op::Cos>, Type::float64, no_axes, x);
  g.outputs.push(lost);
  check_found(Invariant::node_is_in_its_region, lost);
}

TEST_CASE_FIXTURE(Broken, "the verifier finds an operand of another type") {
  g.edit(outside).in[op::Mul::right] = count;
  check_found(Invariant::types_agree, outside);
}

TEST_CASE_FIXTURE(Broken, "the verifier finds an operand or a state of another rank") {
  g.edit(outside).in[op::Mul::right] = xs;
  check_found(Invariant::shapes_agree, outside);
  set_next(g, only<op::State>(g), xs);
  check_found(Invariant::shapes_agree, only<op::State>(g));
}

TEST_CASE_FIXTURE(Broken, "the verifier finds an extent that is no integer") {
  const NodeId blank = zeros(g, Type::float64, g.list({x}));
  g.outputs.push(blank);
  check_found(Invariant::extents_are_integer_scalars, blank);
}

TEST_CASE("a pass refuses an operation that it does not know") {
  Builder g = empty_graph();
  g.outputs.push(g.make(code<op::StopGradient>, Type::float64, no_axes, scalar_input(g, 0)));
  CHECK_THROWS_WITH_AS(uses_of(g), doctest::Contains("StopGradient"), loopgrad::Error);
}

}  // namespace
}  // namespace graphs
