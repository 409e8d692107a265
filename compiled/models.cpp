#include "tiny_ortho/models/registry_impl.hpp"
