#include "tiny_ortho/cpu/targets/avx512.hpp"
