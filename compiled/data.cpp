#include "tiny_ortho/data/folders_impl.hpp"
#include "tiny_ortho/data/policy_impl.hpp"
