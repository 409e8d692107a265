// Rung 3 loads two values for each multiply-add. Do both products in register tiles instead.
#include "tiles.hpp"

namespace ladder {
const Rung tiles("4 register tiles", attend_in_tiles<exp_of_each_lane>);
}
