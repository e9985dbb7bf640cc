#pragma once

// Every optimiser, clipping, and `minimise`.

#include <loopgrad/optim/adagrad.hpp>
#include <loopgrad/optim/adam.hpp>
#include <loopgrad/optim/clipping.hpp>
#include <loopgrad/optim/minimise.hpp>
#include <loopgrad/optim/sgd.hpp>
