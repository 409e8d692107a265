#include "tiny_ortho/cpu/targets/portable.hpp"
