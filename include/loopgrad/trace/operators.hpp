// C++ operators on traced values. An operator takes no defaulted parameter, so its line, for errors and reports,
// arrives through an implicit conversion, which only a friend that is no template in that operand allows.
#pragma once

#include <concepts>
#include <loopgrad/trace/map_elements.hpp>
#include <loopgrad/tree/rule_operators.hpp>

namespace loopgrad {
namespace detail {

template <class E>
struct Located {
  const E& value;
  Caller caller;

  template <std::same_as<E> Same>
  constexpr Located(const Same& operand, const char* file = __builtin_FILE(), int line = __builtin_LINE())
      : value(operand), caller{file, line} {}
};

// g++ instantiates a constructor or a function with a declared return type only when tracing reaches it, and then
// prints the whole call stack. So checks sit where types need them: in `auto` functions and `noexcept` conditions.

template <class E, class V>
inline constexpr bool keeps_shape =
    may_match(shape_in<V>, shape_in<E>) || (rank_in<V> == 0 && shape_in<E>.size() != dyn);

template <class E, class V>
constexpr bool check_assignment() {
  static_assert(converts_quietly<V, typename E::value_type>,
                "loopgrad: this assignment would change a traced value's element type; use cast<T>(x), or declare the "
                "variable with the type that it is given");
  static_assert(keeps_shape<E, V>,
                "loopgrad: this assignment would change a traced value's shape; give the new value a variable of its "
                "own, or start from zeros<T, Extents...>(...)");
  return true;
}

template <class Operand>
constexpr bool check_assignable() {
  static_assert(std::is_lvalue_reference_v<Operand>,
                "loopgrad: x[i] += v does not change x; write x = update(x, i, x[i] + v)");
  static_assert(!std::is_const_v<std::remove_reference_t<Operand>>,
                "loopgrad: this variable is const or captured; a body changes state only by returning it");
  return true;
}

/// The left side of a compound assignment.
template <class E>
struct Assigned {
  E& value;
  Caller caller;

  template <class Same>
    requires std::same_as<std::remove_cvref_t<Same>, E>
  constexpr Assigned(Same&& operand, const char* file = __builtin_FILE(),
                     int line = __builtin_LINE()) noexcept(check_assignable<Same>())
      : value(const_cast<E&>(operand)), caller{file, line} {}

  template <class Op, Traceable B>
  constexpr auto& combine(const char* name, const B& other) const {
    return value = E(detail::map_elements<Op, Domain::number>(caller.in(name), value, other), caller);
  }
};

template <class V>
inline constexpr bool needs_location = false;
template <class T, std::size_t... Extents>
inline constexpr bool needs_location<Expr<T, Extents...>> = sizeof...(Extents) > 0 || Integer<T>;

template <class V>
concept Unlocated = Traceable<V> && !needs_location<V>;

template <class V>
concept OfThisLibrary = is_expr<V> || is_tensor<V>;

template <class A, class B>
concept Operands = (OfThisLibrary<A> || OfThisLibrary<B>) && Traceable<A> && Traceable<B>;

/// Operands that the friends below do not take.
template <class A, class B>
concept UnlocatedOperands = Operands<A, B> && !needs_location<A> && !needs_location<B>;

/// Two floating scalars also bring their line. Beside a number they cannot: C++'s own operator would be the better
/// match, through the conversion that `Expr` declares in order to refuse it.
template <class A, class B>
concept FloatingScalars = std::same_as<A, B> && (std::same_as<A, Expr<float>> || std::same_as<A, Expr<double>>);

template <class A, class B>
concept UnlocatedArithmetic = UnlocatedOperands<A, B> && !FloatingScalars<A, B>;

/// Two constant tensors are compared as wholes.
template <class A, class B>
concept TracedOperands = Operands<A, B> && (is_expr<A> || is_expr<B>);

template <class Op, Traceable A, Traceable B>
constexpr auto arithmetic(const char* name, Caller caller, const A& a, const B& b) {
  return detail::map_elements<Op, Domain::number>(caller.in(name), a, b);
}

template <class Op, Traceable A, Traceable B>
constexpr auto compare(Caller caller, const A& a, const B& b) {
  return detail::map_elements<Op, Domain::any>(caller.in("comparison"), a, b);
}

/// The line of the operation that made a value. If that is a temporary, it is also the line of its user.
constexpr Caller line_of(const Handle& value) {
  if (value.form != Handle::Form::recorded) return {};
  const Site& site = value.recording->entries.items[value.entry].site;
  return {site.file, site.line};
}

template <class E, bool = needs_location<E>>
struct LocatedOperators {};

template <std::floating_point T>
struct LocatedOperators<Expr<T>, false> {
  template <std::same_as<Expr<T>> B>
  friend constexpr auto operator+(Located<Expr<T>> a, B b) {
    return detail::arithmetic<op::Add>("operator+", a.caller, a.value, b);
  }
  template <std::same_as<Expr<T>> B>
  friend constexpr auto operator-(Located<Expr<T>> a, B b) {
    return detail::arithmetic<op::Sub>("operator-", a.caller, a.value, b);
  }
  template <std::same_as<Expr<T>> B>
  friend constexpr auto operator*(Located<Expr<T>> a, B b) {
    return detail::arithmetic<op::Mul>("operator*", a.caller, a.value, b);
  }
  template <std::same_as<Expr<T>> B>
  friend constexpr auto operator/(Located<Expr<T>> a, B b) {
    return detail::arithmetic<op::Div>("operator/", a.caller, a.value, b);
  }
  template <Number N>
  friend constexpr auto operator+(Expr<T>&& a, N b) {
    return detail::arithmetic<op::Add>("operator+", line_of(a.handle), a, b);
  }
  template <Number N>
  friend constexpr auto operator+(N a, Expr<T>&& b) {
    return detail::arithmetic<op::Add>("operator+", line_of(b.handle), a, b);
  }
  template <Number N>
  friend constexpr auto operator-(Expr<T>&& a, N b) {
    return detail::arithmetic<op::Sub>("operator-", line_of(a.handle), a, b);
  }
  template <Number N>
  friend constexpr auto operator-(N a, Expr<T>&& b) {
    return detail::arithmetic<op::Sub>("operator-", line_of(b.handle), a, b);
  }
  template <Number N>
  friend constexpr auto operator*(Expr<T>&& a, N b) {
    return detail::arithmetic<op::Mul>("operator*", line_of(a.handle), a, b);
  }
  template <Number N>
  friend constexpr auto operator*(N a, Expr<T>&& b) {
    return detail::arithmetic<op::Mul>("operator*", line_of(b.handle), a, b);
  }
  template <Number N>
  friend constexpr auto operator/(Expr<T>&& a, N b) {
    return detail::arithmetic<op::Div>("operator/", line_of(a.handle), a, b);
  }
  template <Number N>
  friend constexpr auto operator/(N a, Expr<T>&& b) {
    return detail::arithmetic<op::Div>("operator/", line_of(b.handle), a, b);
  }
};

template <class E>
struct LocatedOperators<E, true> {
  template <Traceable B>
  friend constexpr auto operator+(Located<E> a, B b) {
    return detail::arithmetic<op::Add>("operator+", a.caller, a.value, b);
  }
  template <Unlocated A>
  friend constexpr auto operator+(A a, Located<E> b) {
    return detail::arithmetic<op::Add>("operator+", b.caller, a, b.value);
  }
  template <Traceable B>
  friend constexpr auto operator-(Located<E> a, B b) {
    return detail::arithmetic<op::Sub>("operator-", a.caller, a.value, b);
  }
  template <Unlocated A>
  friend constexpr auto operator-(A a, Located<E> b) {
    return detail::arithmetic<op::Sub>("operator-", b.caller, a, b.value);
  }
  template <Traceable B>
  friend constexpr auto operator*(Located<E> a, B b) {
    return detail::arithmetic<op::Mul>("operator*", a.caller, a.value, b);
  }
  template <Unlocated A>
  friend constexpr auto operator*(A a, Located<E> b) {
    return detail::arithmetic<op::Mul>("operator*", b.caller, a, b.value);
  }
  template <Traceable B>
  friend constexpr auto operator/(Located<E> a, B b) {
    return detail::arithmetic<op::Div>("operator/", a.caller, a.value, b);
  }
  template <Unlocated A>
  friend constexpr auto operator/(A a, Located<E> b) {
    return detail::arithmetic<op::Div>("operator/", b.caller, a, b.value);
  }
  template <Traceable B>
  friend constexpr auto operator%(Located<E> a, B b) {
    return detail::arithmetic<op::Mod>("operator%", a.caller, a.value, b);
  }
  template <Unlocated A>
  friend constexpr auto operator%(A a, Located<E> b) {
    return detail::arithmetic<op::Mod>("operator%", b.caller, a, b.value);
  }
  template <Traceable B>
  friend constexpr auto operator<(Located<E> a, B b) {
    return detail::compare<op::Less>(a.caller, a.value, b);
  }
  template <Unlocated A>
  friend constexpr auto operator<(A a, Located<E> b) {
    return detail::compare<op::Less>(b.caller, a, b.value);
  }
  template <Traceable B>
  friend constexpr auto operator<=(Located<E> a, B b) {
    return detail::compare<op::LessEqual>(a.caller, a.value, b);
  }
  template <Unlocated A>
  friend constexpr auto operator<=(A a, Located<E> b) {
    return detail::compare<op::LessEqual>(b.caller, a, b.value);
  }
  template <Traceable B>
  friend constexpr auto operator>(Located<E> a, B b) {
    return detail::compare<op::Less>(a.caller, b, a.value);
  }
  template <Unlocated A>
  friend constexpr auto operator>(A a, Located<E> b) {
    return detail::compare<op::Less>(b.caller, b.value, a);
  }
  template <Traceable B>
  friend constexpr auto operator>=(Located<E> a, B b) {
    return detail::compare<op::LessEqual>(a.caller, b, a.value);
  }
  template <Unlocated A>
  friend constexpr auto operator>=(A a, Located<E> b) {
    return detail::compare<op::LessEqual>(b.caller, b.value, a);
  }
};

template <class E>
struct Operators : LocatedOperators<E> {
  template <Traceable B>
  friend constexpr auto& operator+=(Assigned<E> a, B b) {
    return a.template combine<op::Add>("operator+=", b);
  }
  template <Traceable B>
  friend constexpr auto& operator-=(Assigned<E> a, B b) {
    return a.template combine<op::Sub>("operator-=", b);
  }
  template <Traceable B>
  friend constexpr auto& operator*=(Assigned<E> a, B b) {
    return a.template combine<op::Mul>("operator*=", b);
  }
  template <Traceable B>
  friend constexpr auto& operator/=(Assigned<E> a, B b) {
    return a.template combine<op::Div>("operator/=", b);
  }
  template <Traceable B>
  friend constexpr auto& operator%=(Assigned<E> a, B b) {
    return a.template combine<op::Mod>("operator%=", b);
  }
};

template <class E>
constexpr const E& as_expr(const Operators<E>& base) {
  return static_cast<const E&>(base);
}

}  // namespace detail

/// Arithmetic on each element, with broadcasting.
template <class A, class B>
  requires detail::UnlocatedArithmetic<A, B>
constexpr auto operator+(A a, B b) {
  return detail::arithmetic<op::Add>("operator+", {}, a, b);
}

template <class A, class B>
  requires detail::UnlocatedArithmetic<A, B>
constexpr auto operator-(A a, B b) {
  return detail::arithmetic<op::Sub>("operator-", {}, a, b);
}

template <class A, class B>
  requires detail::UnlocatedArithmetic<A, B>
constexpr auto operator*(A a, B b) {
  return detail::arithmetic<op::Mul>("operator*", {}, a, b);
}

template <class A, class B>
  requires detail::UnlocatedArithmetic<A, B>
constexpr auto operator/(A a, B b) {
  return detail::arithmetic<op::Div>("operator/", {}, a, b);
}

template <class A, class B>
  requires detail::UnlocatedOperands<A, B>
constexpr auto operator%(A a, B b) {
  return detail::arithmetic<op::Mod>("operator%", {}, a, b);
}

/// Comparisons of each element, with broadcasting. They give bools.
template <class A, class B>
  requires detail::UnlocatedOperands<A, B>
constexpr auto operator<(A a, B b) {
  return detail::compare<op::Less>({}, a, b);
}

template <class A, class B>
  requires detail::UnlocatedOperands<A, B>
constexpr auto operator<=(A a, B b) {
  return detail::compare<op::LessEqual>({}, a, b);
}

template <class A, class B>
  requires detail::UnlocatedOperands<A, B>
constexpr auto operator>(A a, B b) {
  return detail::compare<op::Less>({}, b, a);
}

template <class A, class B>
  requires detail::UnlocatedOperands<A, B>
constexpr auto operator>=(A a, B b) {
  return detail::compare<op::LessEqual>({}, b, a);
}

template <class A, class B>
  requires detail::TracedOperands<A, B>
constexpr auto operator==(A a, B b) {
  return detail::compare<op::Equal>({}, a, b);
}

template <class A, class B>
  requires detail::TracedOperands<A, B>
constexpr auto operator!=(A a, B b) {
  return detail::compare<op::NotEqual>({}, a, b);
}

/// Logical and of each element. It evaluates both sides.
template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator&&(A a, B b) {
  return detail::map_elements<op::And, detail::Domain::truth>({"operator&&", nullptr, 0}, a, b);
}

/// Logical or of each element. It evaluates both sides.
template <class A, class B>
  requires detail::Operands<A, B>
constexpr auto operator||(A a, B b) {
  return detail::map_elements<op::Or, detail::Domain::truth>({"operator||", nullptr, 0}, a, b);
}

/// Logical negation of each element.
template <detail::OfThisLibrary A>
constexpr auto operator!(A a) {
  return detail::map_elements<op::Not, detail::Domain::truth>({"operator!", nullptr, 0}, a);
}

/// Each element with the opposite sign.
template <detail::OfThisLibrary A>
constexpr auto operator-(A a) {
  return detail::map_elements<op::Neg, detail::Domain::number>({"operator-", nullptr, 0}, a);
}

template <detail::OfThisLibrary A>
constexpr A operator+(A a) {
  return a;
}

}  // namespace loopgrad
