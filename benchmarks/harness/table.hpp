// Contenders that are checked against each other, timed in turns and printed together.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <deque>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "harness/contender.hpp"
#include "harness/python_peer.hpp"

namespace bench {

class Table {
 public:
  /// `tolerance` bounds the relative difference between answers that must agree.
  Table(std::string title, double tolerance) : title_(std::move(title)), tolerance_(tolerance) {}

  /// Takes what `warm_up` takes.
  template <class Make, class... Args>
  const Contender& add(std::string name, Make make, const Args&... args) {
    return contenders_.emplace_back(warm_up(std::move(name), make, args...));
  }

  /// Takes what `warm_up_peer` takes.
  template <class... Args>
  const Contender& add_peer(std::string name, const std::string& python, const std::string& script,
                            const Args&... args) {
    return contenders_.emplace_back(warm_up_peer(std::move(name), python, script, args...));
  }

  /// Adds loopgrad and the hand-written version at one size, which must agree, and returns the first.
  template <class MakeOurs, class MakeByHand, class... Args>
  const Contender& add_beside(const std::string& size, MakeOurs ours, MakeByHand by_hand, const Args&... args) {
    const Contender& contender = add("loopgrad, " + size, ours, args...);
    require_agreement(contender, add("by hand, " + size, by_hand, args...));
    return contender;
  }

  void require_agreement(const Contender& a, const Contender& b) const {
    if (a.answer.size() != b.answer.size()) fail(a, b, "in the number of results");
    for (std::size_t part = 0; part < a.answer.size(); ++part) require_agreement(a, b, part);
  }

  void show_ratio(std::string label, const Contender& numerator, const Contender& denominator) {
    ratios_.push_back({std::move(label), &numerator, &denominator});
  }

  void compare(const Contender& ours, const Contender& theirs) {
    require_agreement(ours, theirs);
    show_ratio(ours.name + " / " + theirs.name, ours, theirs);
  }

  /// The value is the first result of `gradient`.
  void compare_with_value(const Contender& gradient, const Contender& value) {
    require_agreement(gradient, value, 0);
    show_ratio(gradient.name + ": gradient / value", gradient, value);
  }

  void show_figure(std::string label, double figure) { figures_.emplace_back(std::move(label), figure); }

  void time_and_print() {
    double spent = 0;
    for (int round = 0; round < min_rounds || (round < max_rounds && spent < table_seconds); ++round)
      for (Contender& contender : contenders_) spent += take_turn(contender);

    std::printf("\n%s\n  %-*s %12s %10s\n", title_.c_str(), label_width, "", "ms", "peak MB");
    for (const Contender& contender : contenders_) {
      std::printf("  %-*s %12.4f %10.1f\n", label_width, contender.name.c_str(), 1e3 * contender.best_seconds,
                  1e-6 * contender.peak_bytes);
    }
    for (const Ratio& ratio : ratios_) {
      std::printf("  %-*s %10.2f x\n", label_width, ratio.label.c_str(),
                  ratio.numerator->best_seconds / ratio.denominator->best_seconds);
    }
    for (const auto& [label, figure] : figures_) std::printf("  %-*s %10.2f\n", label_width, label.c_str(), figure);
    std::fflush(stdout);
  }

 private:
  static constexpr int min_rounds = 3;
  static constexpr int max_rounds = 20;
  static constexpr double table_seconds = 10;
  // Several runs in a row, so that a short one is also seen with its own data in the caches.
  static constexpr double turn_seconds = 0.03;
  static constexpr int label_width = 60;

  struct Ratio {
    std::string label;
    const Contender* numerator;
    const Contender* denominator;
  };

  static double take_turn(Contender& contender) {
    double spent = 0;
    while (spent < turn_seconds) {
      const double seconds = contender.run();
      contender.best_seconds = std::min(contender.best_seconds, seconds);
      spent += seconds;
    }
    return spent;
  }

  void require_agreement(const Contender& a, const Contender& b, std::size_t part) const {
    const double difference = relative_difference(a.answer.at(part), b.answer.at(part));
    if (difference <= tolerance_) return;
    char how[80];
    std::snprintf(how, sizeof how, "by %.3g in result %zu, and %.3g is allowed", difference, part, tolerance_);
    fail(a, b, how);
  }

  [[noreturn]] void fail(const Contender& a, const Contender& b, const std::string& how) const {
    throw std::runtime_error(title_ + ": '" + a.name + "' and '" + b.name + "' differ " + how);
  }

  std::string title_;
  double tolerance_;
  // A deque, because `add` hands out references.
  std::deque<Contender> contenders_;
  std::vector<Ratio> ratios_;
  std::vector<std::pair<std::string, double>> figures_;
};

}  // namespace bench
