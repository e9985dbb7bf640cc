// Counter-based random numbers: a draw is a pure function of its coordinates, so a backward pass can repeat it.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <loopgrad/config.hpp>

namespace loopgrad::detail {

/// A bijection in which every input bit affects every output bit: the finaliser of SplitMix64 (Steele et al., 2014).
constexpr std::uint64_t mix_bits(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

/// Uniform in the open interval (0, 1). Only the last mix depends on `index`, so a loop over it hoists the others.
template <std::floating_point T>
constexpr T random_unit(std::int64_t seed, std::int64_t counter, std::int64_t index) {
  // 2^64 divided by the golden ratio: consecutive multiples differ in many bits.
  constexpr std::uint64_t stride = 0x9e3779b97f4a7c15U;
  constexpr int digits = std::numeric_limits<T>::digits;
  const std::uint64_t key = mix_bits((static_cast<std::uint64_t>(seed) + 1) * stride);
  const std::uint64_t stream = mix_bits(key + (static_cast<std::uint64_t>(counter) + 1) * stride);
  const std::uint64_t bits = mix_bits(stream + (static_cast<std::uint64_t>(index) + 1) * stride);
  // An odd numerator is exact, excludes 0 and 1, and keeps the values symmetric about one half.
  return static_cast<T>(static_cast<std::int64_t>(bits >> (64 - digits)) | 1) * (std::numeric_limits<T>::epsilon() / 2);
}

}  // namespace loopgrad::detail
