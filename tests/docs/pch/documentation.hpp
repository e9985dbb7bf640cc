// Precompiled for the programs in the documentation.
#include <loopgrad/loopgrad.hpp>
