#include "tiny_ortho/cpu/targets/avx2.hpp"
