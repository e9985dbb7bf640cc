// Reads Python's objects as the arguments of an executor: numbers, views, and tuples of these.
#pragma once

#include <array>
#include <cstddef>
#include <loopgrad/data/argument.hpp>
#include <loopgrad/data/group.hpp>
#include <loopgrad/interop/python_arrays.hpp>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace loopgrad::detail {
namespace [[gnu::visibility("hidden")]] python {

/// An argument or a member of one. It is spelled out only for an error.
struct Path {
  const Path* parent;
  std::string_view name;  // empty for a member that has none
  std::size_t position = 0;

  [[nodiscard]] std::string text() const {
    const std::string own = name.empty() ? std::to_string(position) : std::string(name);
    return parent == nullptr ? own : parent->text() + '.' + own;
  }
  [[nodiscard]] std::string says(const std::string& problem) const { return text() + ' ' + problem; }
};

inline std::string text_of(nb::handle object) { return nb::str(object).c_str(); }

inline std::string type_name_of(nb::handle object) { return text_of(object.type().attr("__name__")); }

/// `object` as an array of NumPy's, which shares its memory if it can.
inline nb::object as_numpy(const Numpy& numpy, nb::handle object, const Path& path) {
  try {
    return numpy.asarray(object);
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw nb::type_error(path.says("cannot be read as an array: " + text_of(error.value())).c_str());
  }
}

/// A row-major copy of `array` as `dtype`. It may change the elements' type only if `converts`.
inline nb::object copy_as(const Numpy& numpy, nb::handle array, nb::handle dtype, bool converts, const Path& path) {
  const nb::object given = array.attr("dtype");
  const bool is_empty = nb::cast<std::int64_t>(array.attr("size")) == 0;
  if (!nb::cast<bool>(numpy.module.attr("can_cast")(given, dtype, converts ? "same_kind" : "equiv")) &&
      !(converts && is_empty))
    throw nb::type_error(path.says("must hold " + text_of(dtype) + ", not " + text_of(given)).c_str());
  nb::object copy = array.attr("astype")(dtype, "C");
  if (converts && text_of(dtype.attr("kind")) == "i" && !nb::cast<bool>(numpy.module.attr("array_equal")(copy, array)))
    throw nb::value_error(path.says("does not fit in " + text_of(dtype)).c_str());
  return copy;
}

/// Such as "(any, 3)".
template <class Extent>
std::string shape_text(std::size_t rank, Extent extent) {
  std::string text = "(";
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const auto length = static_cast<std::size_t>(extent(axis));
    text += axis == 0 ? "" : ", ";
    text += length == dyn ? "any" : std::to_string(length);
  }
  return text + (rank == 1 ? ",)" : ")");
}

template <std::size_t Rank>
void check_shape(const Loan& loan, const std::array<std::size_t, Rank>& wanted, const Path& path) {
  bool fits = loan.rank() == Rank;
  for (std::size_t axis = 0; const std::size_t extent : wanted) {
    fits = fits && (extent == dyn || std::cmp_equal(extent, loan.extent(axis)));
    ++axis;
  }
  if (fits) return;
  const std::string given = shape_text(loan.rank(), [&](std::size_t axis) { return loan.extent(axis); });
  const std::string shape = shape_text(Rank, [&](std::size_t axis) { return wanted[axis]; });
  const std::string wish =
      Rank == 0 ? "must be a number, not an array of shape " : "must have the shape " + shape + ", not ";
  throw nb::value_error(path.says(wish + given).c_str());
}

/// Throws unless `object` is a tuple or list of `count` members, or a dict of as many for a group with names.
inline void check_group(nb::handle object, std::size_t count, bool has_names, const Path& path) {
  if (!nb::isinstance<nb::tuple>(object) && !nb::isinstance<nb::list>(object) &&
      !(has_names && nb::isinstance<nb::dict>(object))) {
    const std::string wish = has_names ? "must be a dict or a tuple, not " : "must be a tuple, not ";
    throw nb::type_error(path.says(wish + type_name_of(object)).c_str());
  }
  if (const std::size_t given = nb::len(object); given > count || (given < count && !nb::isinstance<nb::dict>(object)))
    throw nb::type_error(
        path.says("must have " + std::to_string(count) + " members, not " + std::to_string(given)).c_str());
}

inline nb::object member_of(nb::handle group, const Path& member) {
  if (!nb::isinstance<nb::dict>(group)) return group[member.position];
  const nb::str key(member.name.data(), member.name.size());
  if (!nb::borrow<nb::dict>(group).contains(key)) throw nb::type_error(member.says("is missing").c_str());
  return group[key];
}

template <Group G, std::size_t Position>
using MemberType = std::remove_cvref_t<decltype(detail::member_at<Position>(std::declval<G&>()))>;

template <Group G, std::size_t Position>
inline constexpr std::string_view member_name{};
template <Group G, std::size_t Position>
  requires NamedGroup<G>
inline constexpr std::string_view member_name<G, Position> = KindOf<G>::template name<Position>();

/// What it gives is valid for as long as it lives.
template <std::size_t Leaves>
class ArgumentReader {
 public:
  explicit ArgumentReader(const Numpy& numpy) : numpy_(numpy) {}

  /// What an executor takes in place of an `A`.
  template <class A>
  auto read(nb::handle object, const Path& path) {
    if constexpr (Group<A>)
      return read_group<A>(object, path, std::make_index_sequence<member_count<A>>{});
    else if constexpr (Argument<A>::rank == 0)
      return read_number<typename Argument<A>::value_type>(object, path);
    else
      return read_tensor<Argument<A>>(object, path, std::make_index_sequence<Argument<A>::rank>{});
  }

 private:
  template <class G, std::size_t... Is>
  auto read_group(nb::handle object, const Path& path, std::index_sequence<Is...> /*members*/) {
    check_group(object, sizeof...(Is), NamedGroup<G>, path);
    // Braces order the calls.
    if constexpr (is_std_array<G>) {
      using Member = typename G::value_type;
      return std::array<decltype(read<Member>(object, path)), sizeof...(Is)>{
          read_member<Member>(object, {&path, {}, Is})...};
    } else {
      return std::tuple<decltype(read<MemberType<G, Is>>(object, path))...>{
          read_member<MemberType<G, Is>>(object, {&path, member_name<G, Is>, Is})...};
    }
  }

  template <class A>
  auto read_member(nb::handle group, const Path& member) {
    return read<A>(member_of(group, member), member);
  }

  template <Element T>
  T read_number(nb::handle object, const Path& path) {
    // nanobind's conversions would also take a string for an integer, and a complex number for a real one.
    const bool converts = std::floating_point<T> && (PyFloat_Check(object.ptr()) || PyLong_Check(object.ptr()));
    if (T number{}; nb::try_cast(object, number, converts)) return number;
    return *static_cast<const T*>(borrow<T>(object, std::array<std::size_t, 0>{}, path).data());
  }

  template <class Traits, std::size_t... Axes>
  auto read_tensor(nb::handle object, const Path& path, std::index_sequence<Axes...> /*axes*/) {
    using T = typename Traits::value_type;
    using View = TensorView<const T, Traits::static_extents[Axes]...>;
    const Loan& loan = borrow<T>(object, Traits::static_extents, path);
    return View(static_cast<const T*>(loan.data()), typename View::shape_type{loan.extent(Axes)...});
  }

  template <Element T, std::size_t Rank>
  const Loan& borrow(nb::handle object, const std::array<std::size_t, Rank>& extents, const Path& path) {
    Loan& loan = loans_[used_++];
    if (!loan.borrow<T>(object)) {
      const nb::object array = as_numpy(numpy_, object, path);
      if (!loan.borrow<T>(array)) {
        // An array of another type is refused, since converting it in every call would be a hidden cost.
        const bool converts = Rank == 0 || !nb::hasattr(object, "dtype");
        if (!loan.borrow<T>(copy_as(numpy_, array, numpy_.dtype<T>(), converts, path)))
          throw nb::type_error(path.says("cannot be read as an array").c_str());
      }
    }
    check_shape(loan, extents, path);
    return loan;
  }

  const Numpy& numpy_;
  std::array<Loan, Leaves> loans_;
  std::size_t used_ = 0;
};

}  // namespace python
}  // namespace loopgrad::detail
