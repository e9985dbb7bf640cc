// A long graph in which every value is used three times.
#include <loopgrad/loopgrad.hpp>
#include <tuple>

#ifndef STEPS
#define STEPS 250
#endif

constexpr auto unrolled = [](auto h, auto c) {
  for (int step = 0; step < STEPS; ++step) h = sin(h) * h + c * h;
  return h;
};

std::tuple<double, double> gradient(double h, double c) { return loopgrad::grad<0, 1>(unrolled)(h, c); }
