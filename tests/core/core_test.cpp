#include <bit>
#include <cstdint>
#include <fstream>
#include <numeric>
#include <set>
#include <thread>

#include "scratch_folder.hpp"
#include "tensor_checks.hpp"

using namespace tiny_ortho;

TEST_CASE("bf16 rounds to the nearest, and to even in a tie") {
  CHECK(float(BFloat16(1 + 0x1p-8F)) == 1);
  CHECK(float(BFloat16(1 + 0x3p-8F)) == 1 + 0x1p-6F);
  CHECK(float(BFloat16(1 + 0x1.1p-8F)) == 1 + 0x1p-7F);
  CHECK(std::isnan(float(BFloat16(std::bit_cast<float>(0x7F800001U)))));
}

TEST_CASE("impossible shapes are refused before any memory is asked for") {
  CHECK_ERROR(Tensor::empty({-1, 2}), "negative");
  CHECK_ERROR(Tensor::empty({Index{1} << 40, Index{1} << 40}), "too large");
  CHECK_ERROR(Tensor::empty({Index{1} << 61}), "too large");
  CHECK_ERROR(Tensor::from<float>({1, 2}, {3}), "2 values");
  CHECK_ERROR(zeros({1}).data<double>(), "holds fp32, not fp64");
}

TEST_CASE("borrowed memory is read in place, and never written") {
  const std::vector<float> values{1, 2, 3};
  Tensor borrowed = Tensor::borrow(values.data(), {3}, DType::fp32);
  CHECK(borrowed.data<float>() == values.data());
  CHECK(holds(borrowed * 2, {2, 4, 6}));
  CHECK_ERROR(borrowed += 1, "read-only");
}

TEST_CASE("a write through any view raises the storage's version") {
  const Tensor x = zeros({2, 2});
  const std::uint64_t before = x.storage().version();
  sum(x);
  CHECK(x.storage().version() == before);
  assign(select(x, 0, 1), 1);
  CHECK(x.storage().version() > before);
}

TEST_CASE("the pool never hands out the same bytes twice, and merges all that is freed") {
  MemoryPool pool;
  Random random(1);
  std::vector<std::span<std::byte>> live;
  const auto release_one = [&] {
    std::swap(live[random.below(std::ssize(live))], live.back());
    const std::span<std::byte> block = live.back();
    CHECK(std::ranges::count(block, static_cast<std::byte>(block.size())) == std::ssize(block));
    pool.release(block.data());
    live.pop_back();
  };
  for (int step = 0; step < 1500; ++step) {
    const Index size = random.below(random.chance(0.1) ? 500000 : 3000);
    live.emplace_back(pool.allocate(size), size);
    CHECK(reinterpret_cast<std::uintptr_t>(live.back().data()) % 64 == 0);
    std::ranges::fill(live.back(), static_cast<std::byte>(size));
    if (random.chance(0.8)) release_one();
  }
  while (!live.empty()) release_one();
  CHECK(pool.stats().used == 0);
  pool.trim();
  CHECK(pool.stats().reserved == 0);
}

#ifdef __linux__
TEST_CASE("trimming gives back the free pages of a chunk that is still in use") {
  constexpr Index size = 4 * os::huge_page_bytes;
  MemoryPool pool({.least_growth = 4 * size, .vacate = os::vacate_pages});
  const std::array blocks{pool.allocate(size), pool.allocate(size), pool.allocate(size)};
  for (std::byte* block : blocks) std::fill_n(block, size, std::byte{1});
  const auto middle_is_resident = [&] {
    unsigned char page = 0;
    REQUIRE(mincore(blocks[0] + size + size / 2, 1, &page) == 0);
    return (page & 1U) != 0;
  };
  pool.release(blocks[1]);
  CHECK(middle_is_resident());
  pool.trim();
  CHECK_FALSE(middle_is_resident());
  for (std::byte* block : {blocks[0], blocks[2]}) {
    CHECK(std::count(block, block + size, std::byte{1}) == size);
    pool.release(block);
  }
}
#endif

TEST_CASE("a loan ends at the first write, and keeps the values that are not overwritten") {
  const Tensor lender = floats({1, 2, 3});
  const Tensor x = Tensor::copy_on_write(lender);
  CHECK(x.storage().is_on_loan());
  overwrite(slice(x, 0, 1, 2), floats({5}));
  CHECK_FALSE(x.storage().is_on_loan());
  CHECK(holds(x, {1, 5, 3}));
  CHECK(holds(lender, {1, 2, 3}));
}

TEST_CASE("a random stream depends only on its name") {
  Random used(4);
  used.bits();
  CHECK(used.fork(2).bits() == Random(4).fork(2).bits());
  std::set<std::uint64_t> firsts;
  for (int i = 0; i < 1000; ++i)
    firsts.insert(Random(i / 100).fork(i / 10 % 10).fork(i % 10).bits());
  CHECK(firsts.size() == 1000);

  std::vector<int> order(50);
  std::iota(order.begin(), order.end(), 0);
  used.shuffle(order);
  CHECK(!std::ranges::is_sorted(order));
  CHECK(std::set(order.begin(), order.end()).size() == 50);
}

TEST_CASE("scopes nest, and belong to one thread") {
  {
    const NoGrad no_grad;
    const PrecisionScope narrow(DType::bf16);
    { const GradMode again(true); }
    CHECK(!grad_enabled());
    bool other_is_untouched = false;
    std::thread([&] { other_is_untouched = grad_enabled() && precision() == DType::fp32; }).join();
    CHECK(other_is_untouched);
  }
  CHECK(grad_enabled());
  CHECK(precision() == DType::fp32);
}

TEST_CASE("a container's CPU quota is found in either version of cgroups") {
  const ScratchFolder root;
  const auto write = [&](const std::filesystem::path& name, const char* text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  const auto cores = [&] { return os::cgroup_cores(root.path(), root / "membership"); };
  write("membership", "0::/pod/app\n");
  write("pod/app/cpu.max", "max 100000\n");
  CHECK(cores() == 0);
  write("cpu/cpu.cfs_quota_us", "400000\n");
  write("cpu/cpu.cfs_period_us", "100000\n");
  CHECK(cores() == 4);
  write("pod/cpu.max", "150000 100000\n");
  CHECK(cores() == 2);
}
