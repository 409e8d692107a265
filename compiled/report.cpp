#include "tiny_ortho/report/sections_impl.hpp"
