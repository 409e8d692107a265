#include "tiny_ortho/io/image_impl.hpp"
