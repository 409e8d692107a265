#include "tiny_ortho/train/cross_validation_impl.hpp"
#include "tiny_ortho/train/policy_search_impl.hpp"
#include "tiny_ortho/train/tune_impl.hpp"
