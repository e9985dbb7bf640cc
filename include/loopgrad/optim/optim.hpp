#pragma once

// Every optimiser, and clipping.

#include <loopgrad/optim/adagrad.hpp>
#include <loopgrad/optim/adam.hpp>
#include <loopgrad/optim/clipping.hpp>
#include <loopgrad/optim/sgd.hpp>
