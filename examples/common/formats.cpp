// Teaches the programs every image format that this build has a library for.
#ifdef TINY_ORTHO_DICOM
#include "tiny_ortho/io/dicom.hpp"
#endif
#ifdef TINY_ORTHO_TIFF
#include "tiny_ortho/io/tiff.hpp"
#endif
