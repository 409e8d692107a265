#include "tiny_ortho/models/weights_impl.hpp"
