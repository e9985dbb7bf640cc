#include <loopgrad/loopgrad.hpp>
