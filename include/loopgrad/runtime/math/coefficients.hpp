// Constants of the run-time kernels, for float and for double. Each polynomial, lowest power first, is fitted to the
// function named above it at the Chebyshev nodes of its interval; tests/runtime/coefficients.py generates them.
#pragma once

#include <array>
#include <concepts>
#include <loopgrad/runtime/math/value.hpp>

namespace loopgrad::detail::math::coefficients {

template <Real T, std::copyable Single, std::copyable Double>
constexpr auto for_type(Single for_float, Double for_double) {
  if constexpr (is_single<T>)
    return for_float;
  else
    return for_double;
}

/// log 2 as a sum. The first part is short, so its product with an exponent is exact.
template <Real T>
inline constexpr auto ln_two =
    for_type<T>(std::array{0x1.62e4p-1F, 0x1.7f7d1cp-20F}, std::array{0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43});

/// pi / 2 as a sum, for use with a fused multiply-add.
template <Real T>
inline constexpr auto half_pi_fused =
    for_type<T>(std::array{0x1.921fb6p+0F, -0x1.777a5cp-25F, -0x1.ee59dap-50F},
                std::array{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110});

/// pi / 2 as a sum of parts short enough for exact products with a count below 2^12 (float) or 2^20 (double).
template <Real T>
inline constexpr auto half_pi_unfused =
    for_type<T>(std::array{0x1.922p+0F, -0x1.2aep-18F, -0x1.deap-31F, 0x1.184698p-44F},
                std::array{0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104});

/// (exp(x) - 1 - x) / x^2 for |x| <= 0.347.
template <Real T>
inline constexpr auto exp =
    for_type<T>(std::array{0.5F, 0.166665763F, 0.0416665524F, 0.00836324692F, 0.00139262679F},
                std::array{0.5, 0.1666666666666667, 0.04166666666666667, 0.00833333333332607, 0.0013888888888883703,
                           0.00019841269875048905, 2.480158732571076e-05, 2.755725511097889e-06, 2.755727343657049e-07,
                           2.510533724466521e-08, 2.091477283224809e-09});

/// (2 atanh(x) / x - 2) / x^2 in powers of x^2, for |x| <= 0.172.
template <Real T>
inline constexpr auto log =
    for_type<T>(std::array{0.666666865F, 0.399886668F, 0.295851171F},
                std::array{0.666666666666667, 0.39999999999896413, 0.28571428627374523, 0.22222210906984746,
                           0.18182905681960573, 0.15331172626569906, 0.14623218382899864});

/// (sin(x) / x - 1) / x^2 in powers of x^2, for |x| <= 0.8.
template <Real T>
inline constexpr auto sin =
    for_type<T>(std::array{-0.166666642F, 0.00833270326F, -0.000195784436F},
                std::array{-0.16666666666666663, 0.008333333333330467, -0.00019841269836043575, 2.7557315738586845e-06,
                           -2.5051057394492127e-08, 1.5912864224903485e-10});

/// The same for |x| <= 1.5.
template <Real T>
inline constexpr auto unreduced_sin = for_type<T>(
    std::array{-0.166666657F, 0.00833326392F, -0.000198258218F, 2.64520509e-06F},
    std::array{-0.16666666666666666, 0.008333333333333325, -0.00019841269841261276, 2.75573192209389e-06,
               -2.5052107853056496e-08, 1.6058993300652714e-10, -7.644503916385084e-13, 2.73840520812008e-15});

/// (cos(x) - 1) / x^2 in powers of x^2, for |x| <= 1.
template <Real T>
inline constexpr auto cos =
    for_type<T>(std::array{-0.5F, 0.0416665971F, -0.00138854911F, 2.42561455e-05F},
                std::array{-0.5, 0.0416666666666661, -0.0013888888888798428, 2.4801587247292686e-05,
                           -2.755730370192223e-07, 2.0874477943664777e-09, -1.1304620460700782e-11});

/// normal_quantile(u) / (2 u - 1) in powers of w - 3, where w = -log(4 u (1 - u)) <= 6.
template <Real T>
inline constexpr auto normal_quantile = for_type<T>(
    std::array{2.29603505F, 0.341717005F, -0.00811496284F, -0.0011825714F, 0.000275889179F, -1.79662056e-05F,
               -2.49137497e-06F, 6.33129673e-07F, -2.85177553e-08F, -7.68859643e-09F, 1.00118114e-09F},
    std::array{2.2960351246249897,      0.3417169946534735,      -0.008114948652276889,   -0.0011825396095146436,
               0.00027585837047779626,  -1.7983737359810485e-05, -2.4720482669625163e-06, 6.363754905680121e-07,
               -3.350092354005516e-08,  -7.73175793753699e-09,   1.5709082834554925e-09,  -4.444277155014052e-11,
               -2.4507649019176096e-11, 3.817009452199968e-12,   9.120814602237714e-15,   -7.487227398806121e-14,
               8.900684990042589e-15,   3.898586588564224e-16,   -2.224716820986211e-16,  1.8029230227594544e-17,
               2.3431966021487506e-18,  -5.459136412929426e-19,  8.47814972465568e-21,    5.979746990997817e-21,
               -4.2291352916381575e-22});

}  // namespace loopgrad::detail::math::coefficients
