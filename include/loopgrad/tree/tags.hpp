// Every operation is a tag. The graph stores a tag as its position in `Operations`.
#pragma once

#include <boost/hana/experimental/types.hpp>
#include <cstddef>
#include <loopgrad/config.hpp>
#include <utility>

namespace loopgrad {
namespace detail {

namespace trait {
inline constexpr unsigned elementwise = 1U;    // one result for each element; a scalar operand stretches
inline constexpr unsigned costly = 2U;         // dearer to compute again than to load
inline constexpr unsigned predicate = 4U;      // gives bool
inline constexpr unsigned throws = 8U;         // stays in the region where it was written
inline constexpr unsigned typed = 16U;         // its kernel is told the result's type
inline constexpr unsigned lane_wise = 32U;     // its kernel takes no SIMD batches
inline constexpr unsigned routine = 64U;       // a library call that overwrites its first operand
inline constexpr unsigned update = 128U;       // its first operand with a part changed
inline constexpr unsigned projection = 256U;   // a result of a loop, a branch or a custom gradient
inline constexpr unsigned takes_frame = 512U;  // its kernel evaluates its own children
inline constexpr unsigned planned = 1024U;     // only the planner makes it, so it needs no derivative
}  // namespace trait

template <unsigned Traits = 0U>
struct Tag {
  static constexpr unsigned traits = Traits;
};

using Cheap = Tag<trait::elementwise>;
using Costly = Tag<trait::elementwise | trait::costly>;
using PartOfCostly = Tag<Costly::traits | trait::planned>;
using Predicate = Tag<trait::elementwise | trait::predicate>;
using Check = Tag<trait::elementwise | trait::throws>;

}  // namespace detail

namespace op {

// Structure and leaves.
struct List : detail::Tag<> {};
struct Constant : detail::Tag<> {};
struct Table : detail::Tag<> {};
struct Input : detail::Tag<> {};
struct Zeros : detail::Tag<> {};
struct Iota : detail::Tag<> {};
struct Identity : detail::Tag<> {};
struct StopGradient : detail::Tag<> {};
struct Sparse : detail::Tag<> {};

// Index maps and their adjoints.
struct View : detail::Tag<> {};
struct Reshape : detail::Tag<> {};
struct Write : detail::Tag<detail::trait::update> {};
struct AddInto : detail::Tag<detail::trait::update> {};
struct MaxInto : detail::Tag<detail::trait::update> {};
struct MinInto : detail::Tag<detail::trait::update> {};

// Linear algebra.
struct MatMul : detail::Tag<> {};
struct Pack : detail::Tag<> {};
struct Factor : detail::Tag<detail::trait::routine | detail::trait::throws> {};
struct Solve : detail::Tag<detail::trait::routine> {};
struct SolveTriangular : detail::Tag<detail::trait::routine | detail::trait::throws> {};
struct Cholesky : detail::Tag<detail::trait::routine | detail::trait::throws> {};
struct LogDet : detail::Tag<> {};
struct Norm : detail::Tag<> {};

// Control flow.
struct While : detail::Tag<> {};
struct Counter : detail::Tag<> {};
struct State : detail::Tag<> {};
struct Final : detail::Tag<detail::trait::projection> {};
struct Trips : detail::Tag<detail::trait::projection> {};
struct Stack : detail::Tag<detail::trait::projection> {};
struct Cond : detail::Tag<> {};
struct Merge : detail::Tag<detail::trait::projection> {};
struct Custom : detail::Tag<> {};
struct Parameter : detail::Tag<> {};
struct CustomResult : detail::Tag<detail::trait::projection> {};
struct Advance : detail::Tag<detail::trait::routine> {};
struct Rewind : detail::Tag<detail::trait::routine> {};

// Run-time checks.
struct CheckIndex : detail::Check {};
struct CheckSlice : detail::Check {};
struct CheckSame : detail::Check {};
struct CheckSize : detail::Check {};
struct CheckProduct : detail::Check {};
struct CheckNotEmpty : detail::Check {};
struct CheckDivisor : detail::Check {};
struct CheckLimit : detail::Check {};
struct CheckCheckpoints : detail::Check {};
struct After : detail::Tag<detail::trait::elementwise | detail::trait::lane_wise> {};

// Elementwise operations.
struct Add : detail::Cheap {};
struct Sub : detail::Cheap {};
struct Mul : detail::Cheap {};
struct Div : detail::Cheap {};
struct Mod : detail::Costly {};
struct Neg : detail::Cheap {};
struct Square : detail::Cheap {};
struct Less : detail::Predicate {};
struct LessEqual : detail::Predicate {};
struct Equal : detail::Predicate {};
struct NotEqual : detail::Predicate {};
struct And : detail::Predicate {};
struct Or : detail::Predicate {};
struct Not : detail::Predicate {};
struct IsFinite : detail::Predicate {};
struct IsNan : detail::Predicate {};
struct Where : detail::Cheap {};
struct Cast : detail::Tag<detail::trait::elementwise | detail::trait::typed> {};
struct Max : detail::Cheap {};
struct Min : detail::Cheap {};
struct Share : detail::Cheap {};
struct Clamp : detail::Cheap {};
struct OneOrNan : detail::Cheap {};
struct Abs : detail::Cheap {};
struct Sign : detail::Cheap {};
struct Floor : detail::Cheap {};
struct Relu : detail::Cheap {};
struct Sqrt : detail::Costly {};
struct Pow : detail::Costly {};
struct PowSlope : detail::Costly {};
struct Hypot : detail::Costly {};
struct ZeroOrNan : detail::Cheap {};
struct Exp : detail::Costly {};
struct Expm1 : detail::Costly {};
struct Log : detail::Costly {};
struct Log1p : detail::Costly {};
struct LogAddExp : detail::Costly {};
struct Sin : detail::Costly {};
struct Cos : detail::Costly {};
struct Tan : detail::Costly {};
struct Asin : detail::Costly {};
struct Acos : detail::Costly {};
struct Atan : detail::Costly {};
struct Atan2 : detail::Costly {};
struct Sinh : detail::Costly {};
struct Cosh : detail::Costly {};
struct Tanh : detail::Costly {};
struct TanhSlope : detail::Costly {};
struct Sigmoid : detail::Costly {};
struct SigmoidSlope : detail::Costly {};
struct Softplus : detail::Costly {};
struct Erf : detail::Costly {};
struct Erfc : detail::Costly {};
struct Lgamma : detail::Costly {};
struct Polygamma : detail::Tag<detail::Costly::traits | detail::trait::lane_wise> {};
struct NormalQuantile : detail::Costly {};
struct Random : detail::Tag<detail::Costly::traits | detail::trait::typed | detail::trait::lane_wise> {};
struct Apply : detail::Tag<detail::Costly::traits | detail::trait::lane_wise> {};
struct TanhCore : detail::PartOfCostly {};
struct TanhOfCore : detail::PartOfCostly {};
struct TanhSlopeOfCore : detail::PartOfCostly {};
struct SigmoidCore : detail::PartOfCostly {};
struct SigmoidOfCore : detail::PartOfCostly {};
struct SigmoidSlopeOfCore : detail::PartOfCostly {};

// Statements, which only a plan holds.
struct Block : detail::Tag<> {};
struct Outline : detail::Tag<detail::trait::takes_frame> {};
struct Patterned : detail::Tag<detail::trait::takes_frame> {};
struct Assign : detail::Tag<> {};
struct Load : detail::Tag<> {};
struct Cursor : detail::Tag<> {};
struct Sweep : detail::Tag<detail::trait::takes_frame> {};
struct JointSweep : detail::Tag<> {};
struct Reserve : detail::Tag<> {};
struct Move : detail::Tag<> {};
struct Exchange : detail::Tag<> {};
struct OpenStack : detail::Tag<detail::trait::takes_frame> {};
struct GrowStack : detail::Tag<detail::trait::takes_frame> {};
struct PackedMatMul : detail::Tag<> {};
struct DeferMatMul : detail::Tag<> {};
struct FlushMatMul : detail::Tag<> {};
struct ClearRows : detail::Tag<> {};
struct CopyRows : detail::Tag<> {};
struct MakeRow : detail::Tag<> {};
struct Compress : detail::Tag<> {};
struct Spilling : detail::Tag<> {};
struct Spill : detail::Tag<> {};
struct Unspill : detail::Tag<> {};
struct Prefetch : detail::Tag<> {};
struct Parallel : detail::Tag<detail::trait::takes_frame> {};

}  // namespace op

namespace detail {

using Operations = boost::hana::experimental::types<
    op::List, op::Constant, op::Table, op::Input, op::Zeros, op::Iota, op::Identity, op::StopGradient, op::Sparse,
    op::View, op::Reshape, op::Write, op::AddInto, op::MaxInto, op::MinInto, op::MatMul, op::Pack, op::Factor,
    op::Solve, op::SolveTriangular, op::Cholesky, op::LogDet, op::Norm, op::While, op::Counter, op::State, op::Final,
    op::Trips, op::Stack, op::Cond, op::Merge, op::Custom, op::Parameter, op::CustomResult, op::Advance, op::Rewind,
    op::CheckIndex, op::CheckSlice, op::CheckSame, op::CheckSize, op::CheckProduct, op::CheckNotEmpty, op::CheckDivisor,
    op::CheckLimit, op::CheckCheckpoints, op::After, op::Add, op::Sub, op::Mul, op::Div, op::Mod, op::Neg, op::Square,
    op::Less, op::LessEqual, op::Equal, op::NotEqual, op::And, op::Or, op::Not, op::IsFinite, op::IsNan, op::Where,
    op::Cast, op::Max, op::Min, op::Share, op::Clamp, op::OneOrNan, op::Abs, op::Sign, op::Floor, op::Relu, op::Sqrt,
    op::Pow, op::PowSlope, op::Hypot, op::ZeroOrNan, op::Exp, op::Expm1, op::Log, op::Log1p, op::LogAddExp, op::Sin,
    op::Cos, op::Tan, op::Asin, op::Acos, op::Atan, op::Atan2, op::Sinh, op::Cosh, op::Tanh, op::TanhSlope, op::Sigmoid,
    op::SigmoidSlope, op::Softplus, op::Erf, op::Erfc, op::Lgamma, op::Polygamma, op::NormalQuantile, op::Random,
    op::Apply, op::TanhCore, op::TanhOfCore, op::TanhSlopeOfCore, op::SigmoidCore, op::SigmoidOfCore,
    op::SigmoidSlopeOfCore, op::Block, op::Assign, op::Load, op::Cursor, op::Sweep, op::JointSweep, op::Reserve,
    op::Move, op::OpenStack, op::GrowStack, op::PackedMatMul, op::DeferMatMul, op::FlushMatMul, op::ClearRows,
    op::CopyRows, op::MakeRow, op::Compress, op::Prefetch, op::Parallel, op::Outline, op::Exchange, op::Patterned,
    op::Spilling, op::Spill, op::Unspill>;

template <int Code, class Op>
struct Numbered {
  using type = Op;
  static constexpr int code = Code;
};

template <class Codes, class List>
struct Numbering;
template <int... Codes, class... Ops>
struct Numbering<std::integer_sequence<int, Codes...>, boost::hana::experimental::types<Ops...>>
    : Numbered<Codes, Ops>... {
  static constexpr unsigned traits[sizeof...(Ops)] = {Ops::traits...};
};

template <class... Ops>
auto number_operations(boost::hana::experimental::types<Ops...> list)
    -> Numbering<std::make_integer_sequence<int, sizeof...(Ops)>, decltype(list)>;

using OperationTable = decltype(number_operations(Operations{}));

template <class Op, int Code>
Numbered<Code, Op> entry_of(const Numbered<Code, Op>*);
template <int Code, class Op>
Numbered<Code, Op> entry_at(const Numbered<Code, Op>*);

template <class Op>
inline constexpr int code = decltype(entry_of<Op>(static_cast<OperationTable*>(nullptr)))::code;

template <int Code>
using OperationAt = typename decltype(entry_at<Code>(static_cast<OperationTable*>(nullptr)))::type;

constexpr bool has_trait(int operation, unsigned traits) { return (OperationTable::traits[operation] & traits) != 0U; }

}  // namespace detail
}  // namespace loopgrad
