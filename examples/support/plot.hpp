// A plot of observations and fitted curves, as SVG.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <sstream>
#include <string>
#include <vector>

namespace support {

struct FittedSeries {
  const char* name;
  const char* colour;
  std::vector<double> observed;
  /// At even steps from the first time to the last.
  std::vector<double> fitted;
};

/// 1, 2 or 5 times a power of ten, which cuts `range` into at most eight parts.
inline double tick_spacing(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 8)));
  for (const double factor : {1, 2, 5})
    if (range <= 8 * factor * power) return factor * power;
  return 10 * power;
}

/// The values are positive, and the times increase.
inline std::string plot(const char* title, const std::vector<double>& times, const std::vector<FittedSeries>& all) {
  double highest = 0;
  for (const FittedSeries& s : all)
    highest = std::max({highest, std::ranges::max(s.observed), std::ranges::max(s.fitted)});
  const double span = times.back() - times.front();
  const double time_step = tick_spacing(span);
  const double value_step = tick_spacing(highest);
  const double value_ticks = std::ceil(highest / value_step);
  const auto x = [&](double time) { return 70 + (700 * (time - times.front()) / span); };
  const auto y = [&](double value) { return 400 - (340 * value / (value_ticks * value_step)); };

  std::ostringstream svg;
  svg << "<svg xmlns='http://www.w3.org/2000/svg' width='800' height='440' font-family='sans-serif' font-size='14'>\n"
      << "<rect width='800' height='440' fill='white'/>\n<text x='70' y='32' font-size='16'>" << title << "</text>\n";
  for (int tick = 0; tick <= value_ticks; ++tick) {
    const double value = tick * value_step;
    svg << "<path d='M70 " << y(value) << "H770' stroke='#ddd'/><text x='60' y='" << y(value) + 5
        << "' text-anchor='end'>" << value << "</text>\n";
  }
  for (int tick = 0; tick <= 8; ++tick) {
    const double time = (std::ceil(times.front() / time_step) + tick) * time_step;
    if (time > times.back()) break;
    svg << "<path d='M" << x(time) << " 400v5' stroke='#888'/><text x='" << x(time) << "' y='422' text-anchor='middle'>"
        << time << "</text>\n";
  }
  int legend = 660;
  for (const FittedSeries& s : all) {
    svg << "<g fill='" << s.colour << "'>\n<text x='" << legend << "' y='32' font-weight='bold'>" << s.name
        << "</text>\n";
    legend += 65;
    for (std::size_t k = 0; k < times.size(); ++k)
      svg << "<circle r='4' cx='" << x(times[k]) << "' cy='" << y(s.observed[k]) << "'/>\n";
    svg << "<polyline fill='none' stroke-width='2' stroke='" << s.colour << "' points='";
    for (std::size_t k = 0; k < s.fitted.size(); ++k) {
      const double share = static_cast<double>(k) / static_cast<double>(s.fitted.size() - 1);
      svg << x(times.front() + (span * share)) << ',' << y(s.fitted[k]) << ' ';
    }
    svg << "'/>\n</g>\n";
  }
  return svg.str() + "</svg>\n";
}

}  // namespace support
