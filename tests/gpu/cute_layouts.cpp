// The emulator's fragment layouts against CuTe's, which NVIDIA wrote. It needs no GPU.
#include <device_launch_parameters.h>
#include <doctest/doctest.h>

#include <cute/tensor.hpp>

#include "cuda_host/ptx_model.cpp"  // NOLINT(bugprone-suspicious-include): without the emulator

namespace {

using namespace cuda_host;

// CuTe maps (lane, value) to a column-major index. Its B is N×K, and so our B transposed.
TEST_CASE("mma holds its operands where CuTe says") {
  using Mma = cute::MMA_Traits<cute::SM80_16x8x16_F32BF16BF16F32_TN>;
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < 8; ++i) {
      CHECK(Mma::ALayout{}(lane, i) == place_in_a(lane, i).row + 16 * place_in_a(lane, i).column);
    }
    for (int i = 0; i < 4; ++i) {
      CHECK(Mma::BLayout{}(lane, i) == place_in_b(lane, i).column + 8 * place_in_b(lane, i).row);
      CHECK(Mma::CLayout{}(lane, i) == place_in_c(lane, i).row + 16 * place_in_c(lane, i).column);
    }
  }
}

// CuTe numbers each bit that moves, once by where it comes from and once by where it goes.
template <class Instruction>
void check_load(bool transposed) {
  using Traits = cute::Copy_Traits<Instruction>;
  std::uint16_t rows[32][8];
  std::uint32_t loaded[32][4];
  LoadOperands operands[32];
  void* warp[32];
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < 8; ++i) rows[lane][i] = typename Traits::SrcLayout{}(lane, 16 * i);
    operands[lane] = {loaded[lane], rows[lane], transposed};
    warp[lane] = &operands[lane];
  }
  load_matrices(warp);
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < 8; ++i) {
      const int arrived = loaded[lane][i / 2] >> (i % 2 * 16) & 0xFFFFU;
      CHECK(arrived == typename Traits::DstLayout{}(lane, 16 * i));
    }
  }
}

TEST_CASE("load_matrices moves each value where CuTe says") {
  check_load<cute::SM75_U32x4_LDSM_N>(false);
  check_load<cute::SM75_U16x8_LDSM_T>(true);
}

}  // namespace
