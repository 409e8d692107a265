#include "tiny_ortho/io/safetensors_impl.hpp"
