#include "tiny_ortho/data/folders_impl.hpp"
