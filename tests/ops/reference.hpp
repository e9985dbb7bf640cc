// Plain arrays of long double, and the loops that say what each operation should give.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

namespace plain {

using Real = long double;
using Index = std::vector<std::int64_t>;
using Line = std::vector<Real>;

struct Array {
  Index shape;
  Line values;

  /// Broadcasts: missing axes and extents of 1 ignore their index.
  [[nodiscard]] std::size_t offset(const Index& index) const {
    std::int64_t found = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      found = (found * shape[axis]) + (shape[axis] == 1 ? 0 : index.at(axis + index.size() - shape.size()));
    return static_cast<std::size_t>(found);
  }
  Real operator()(const Index& index) const { return values.at(offset(index)); }
  Real& operator()(const Index& index) { return values.at(offset(index)); }
};

using Arrays = std::vector<Array>;

inline Array generate(const Index& shape, const std::function<Real(const Index&)>& element) {
  Array made{shape, {}};
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  Index index(shape.size());
  for (std::int64_t k = 0; k < count; ++k) {
    made.values.push_back(element(index));
    for (std::size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
  return made;
}

inline Array filled(const Index& shape, Real value) {
  return generate(shape, [&](const Index&) { return value; });
}

inline Array scalar(Real value) { return {{}, {value}}; }
inline Array vector(const Line& values) { return {{static_cast<std::int64_t>(values.size())}, values}; }

/// Distinct numbers between `low` and `high`, which a float holds exactly.
inline Array spread(const Index& shape, double seed, double low = -1, double high = 1) {
  double k = 0;
  return generate(shape, [&](const Index&) {
    k += 1;
    return static_cast<float>(low + ((high - low) * (1 + std::sin(seed + (1.7 * k) + (0.37 * k * k))) / 2));
  });
}

inline Array map(Array x, Real (*f)(Real)) {
  for (Real& value : x.values) value = f(value);
  return x;
}

/// `a` has the shape of the result.
inline Array map(const Array& a, const Array& b, Real (*f)(Real, Real)) {
  return generate(a.shape, [&](const Index& i) { return f(a(i), b(i)); });
}

inline Line line_through(const Array& x, Index index, std::size_t axis) {
  Line line;
  for (index[axis] = 0; index[axis] < x.shape[axis]; ++index[axis]) line.push_back(x(index));
  return line;
}

inline Array reduce(const Array& x, Real (*f)(const Line&)) { return scalar(f(x.values)); }

inline Array reduce(const Array& x, std::size_t axis, Real (*f)(const Line&)) {
  Index shape = x.shape;
  shape[axis] = 1;
  Array reduced = generate(shape, [&](const Index& i) { return f(line_through(x, i, axis)); });
  reduced.shape.erase(reduced.shape.begin() + static_cast<std::ptrdiff_t>(axis));
  return reduced;
}

/// `f` gets the line through each element, and the element's place on it.
inline Array along(const Array& x, std::size_t axis, Real (*f)(const Line&, std::size_t)) {
  return generate(x.shape,
                  [&](const Index& i) { return f(line_through(x, i, axis), static_cast<std::size_t>(i[axis])); });
}

inline Real sum(const Line& line) {
  Real total = 0;
  for (const Real value : line) total += value;
  return total;
}

inline Array reshaped(Array x, const Index& shape) { return {shape, std::move(x.values)}; }

inline Array transposed(const Array& a) {
  return generate({a.shape[1], a.shape[0]}, [&](const Index& i) { return a({i[1], i[0]}); });
}

/// Both have two axes or more, and their leading ones broadcast to `batch`.
inline Array product(const Array& a, const Array& b, Index batch = {}) {
  const std::size_t row = batch.size();
  batch.push_back(a.shape[a.shape.size() - 2]);
  batch.push_back(b.shape.back());
  return generate(batch, [&](const Index& i) {
    Index left = i;
    Index right = i;
    Real total = 0;
    for (left[row + 1] = right[row] = 0; right[row] < a.shape.back(); ++left[row + 1], ++right[row])
      total += a(left) * b(right);
    return total;
  });
}

}  // namespace plain
