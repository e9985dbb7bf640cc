// Files built for different SIMD targets and features make one correct program.
#include "recurrence.hpp"

int main() {
  constexpr int n = 37;
  Matrix shift(n, n);
  Vector h(n);
  Vector expected(n);
  for (int i = 0; i < n; ++i) {
    shift(i, (i + 1) % n) = 2;
    h[i] = i;
    expected[i] = 8 * ((i + 3) % n);
  }
  return widest(shift, h) == expected && portable(shift, h) == expected && usual(shift, h) == expected ? 0 : 1;
}
