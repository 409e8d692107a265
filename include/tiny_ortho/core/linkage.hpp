// Code that is slow to compile lives in `*_impl.hpp` files. On their own, the headers include those
// and everything is inline. With TINY_ORTHO_COMPILED, which `tiny_ortho::compiled` defines, they
// only declare it, and the library has built it once.
#pragma once

#ifdef TINY_ORTHO_COMPILED
#define TINY_ORTHO_API
#else
#define TINY_ORTHO_API inline
#endif
