// Precompiled for the tests that trace functions.
#include <doctest/doctest.h>

#include <loopgrad/loopgrad.hpp>
