#include "tiny_ortho/core/linkage.hpp"
