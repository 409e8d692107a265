// With the products fast, the C library's exp takes most of the time. Do it in all lanes at once.
#include "tiles.hpp"

namespace ladder {
const Rung vector_exp("5 vector exp", attend_in_tiles<exp_by_series>);
}
