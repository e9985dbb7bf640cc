// The yardstick.
#include <Eigen/Core>
