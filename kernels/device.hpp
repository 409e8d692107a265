// What the GPU can do. This header needs no CUDA toolkit.
#pragma once

#include <string>

namespace tiny_ortho::cuda {

struct DeviceFacts {
  std::string name;
  int capability;  ///< 90 for sm_90: the card's, or the build's if that is lower
  int multiprocessors;
  int shared_bytes;  ///< the most that one block may have

  /// bf16 mma and asynchronous copies.
  bool has_tensor_cores() const { return capability >= 80; }
};

/// Starts the GPU if need be. Throws, saying what is missing, if there is none. Tests change these
/// facts to reach the paths that a smaller card takes.
DeviceFacts& device_facts();

}  // namespace tiny_ortho::cuda
