// The warp-wide instructions, each given all 32 lanes' operands.
#include <ptx_model.hpp>

namespace cuda_host {
namespace {

template <class Operands>
Operands& of_lane(void* const* operands, int lane) {
  return *static_cast<Operands*>(operands[lane]);
}

float half_of(const std::uint32_t* pairs, int i) {
  return std::bit_cast<float>(pairs[i / 2] >> (i % 2 * 16) << 16U);
}

}  // namespace

void mma(void* const* operands) {
  float a[16][16];
  float b[16][8];
  for (int lane = 0; lane < 32; ++lane) {
    const auto& own = of_lane<MmaOperands>(operands, lane);
    for (int i = 0; i < 8; ++i)
      a[place_in_a(lane, i).row][place_in_a(lane, i).column] = half_of(own.a, i);
    for (int i = 0; i < 4; ++i)
      b[place_in_b(lane, i).row][place_in_b(lane, i).column] = half_of(own.b.data(), i);
  }
  float product[16][8] = {};
  for (int row = 0; row < 16; ++row) {
    for (int k = 0; k < 16; ++k) {
      for (int column = 0; column < 8; ++column) product[row][column] += a[row][k] * b[k][column];
    }
  }
  for (int lane = 0; lane < 32; ++lane) {
    float* c = of_lane<MmaOperands>(operands, lane).c;
    for (int i = 0; i < 4; ++i)
      c[i] += product[place_in_c(lane, i).row][place_in_c(lane, i).column];
  }
}

void load_matrices(void* const* operands) {
  for (int matrix = 0; matrix < 4; ++matrix) {
    std::uint16_t values[8][8];
    for (int row = 0; row < 8; ++row) {
      std::memcpy(values[row], of_lane<LoadOperands>(operands, 8 * matrix + row).row, 16);
    }
    for (int lane = 0; lane < 32; ++lane) {
      const auto& own = of_lane<LoadOperands>(operands, lane);
      const auto at = [&](int i) -> std::uint32_t {
        return own.transposed ? values[lane % 4 * 2 + i][lane / 4]
                              : values[lane / 4][lane % 4 * 2 + i];
      };
      own.to[matrix] = at(0) | at(1) << 16U;
    }
  }
}

void shuffle(void* const* operands) {
  for (int lane = 0; lane < 32; ++lane) {
    auto& own = of_lane<ShuffleOperands>(operands, lane);
    own.result = of_lane<ShuffleOperands>(operands, own.source).value;
  }
}

}  // namespace cuda_host
