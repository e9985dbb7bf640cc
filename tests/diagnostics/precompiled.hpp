// Precompiled for the mistakes, which would otherwise spend most of their time reading it.
#include <loopgrad/loopgrad.hpp>
