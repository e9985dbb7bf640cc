// The types of indices into the compile-time tables.
#pragma once

// An id is a plain enum: it indexes an array at no cost in steps, and neither an `int` nor another id converts to one.
// clang tries over a hundred built-in operators on each pair of enums, which would be a fifth of its time for reading
// the library. So it is given an `int`, and g++ checks the types.
// NOLINTBEGIN(bugprone-macro-parentheses): `Id` is a type
#ifdef __clang__
#define LOOPGRAD_ID_TYPE(Enum) int
#define LOOPGRAD_ID(Id, first) \
  using Id = int;              \
  inline constexpr Id first = 0
#else
#define LOOPGRAD_ID_TYPE(Enum) Enum
#define LOOPGRAD_ID(Id, first)                                 \
  enum Id : int;                                               \
  constexpr Id& operator++(Id& id) { return id = Id{id + 1}; } \
  constexpr Id& operator--(Id& id) { return id = Id{id - 1}; } \
  enum Id : int { first }
#endif
// NOLINTEND(bugprone-macro-parentheses)
