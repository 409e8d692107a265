#include "tiny_ortho/cpu/backend_impl.hpp"
