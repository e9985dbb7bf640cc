// RECURRENCE is the name that this build gives the function. The macros are those of Qt, <complex.h> and <windows.h>.
#include <complex>
#include <string>
// NOLINTBEGIN(readability-identifier-naming)
#define slots
#define emit
#define I 1.0
#define max(a, b) 0
// NOLINTEND(readability-identifier-naming)
#include <loopgrad/loopgrad.hpp>

#include "recurrence.hpp"

static_assert(I == 1.0 && max(1, 2) == 0);

struct Recurrence {
  constexpr auto operator()(auto w, auto start) const {
    return loopgrad::for_loop(0, 3, [&](auto, auto h) { return matmul(w, h); }, start);
  }
};

#ifndef RECURRENCE
#define RECURRENCE usual
#endif

Vector RECURRENCE(const Matrix& w, const Vector& h) { return loopgrad::prepare(Recurrence{}, w, h)(w, h); }
