#include "tiny_ortho/train/memory.hpp"

#include "scratch_folder.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/io/file.hpp"

using namespace tiny_ortho;

TEST_CASE("free memory counts swap, within the limits of either version of cgroups") {
  const ScratchFolder root;
  const auto kilobytes = [&] {
    return os::available_memory(root / "proc", root.path()).value_or(-1024) / 1024;
  };
  CHECK(kilobytes() == -1);
  write_file(root / "proc/meminfo",
             "MemTotal: 9000 kB\nMemAvailable:   5000 kB\nSwapFree: 1000 kB\n");
  write_file(root / "proc/self/status", "Name:\ttest\nRssAnon:\t 100 kB\n");
  write_file(root / "proc/self/cgroup", "4:memory:/slurm/job\n0::/pod/app\n");
  write_file(root / "pod/app/memory.max", "max\n");
  CHECK(kilobytes() == 6000);
  write_file(root / "memory/memory.limit_in_bytes", "4096000\n");
  CHECK(kilobytes() == 3900);
  write_file(root / "memory/slurm/job/memory.limit_in_bytes", "3072000\n");
  CHECK(kilobytes() == 2900);
  write_file(root / "pod/memory.max", "2048000\n");
  CHECK(kilobytes() == 1900);
}

TEST_CASE("the processes on one host divide its free memory") {
  const Index own = host_memory().stats().reserved;
  const Index alone = train::room_for_tensors(Device::cpu) - own;
  const Index among_1000 = train::room_for_tensors(Device::cpu, 1000) - own;
  // Other programs change what is free between the two readings.
  CHECK(among_1000 > alone / 10'000);
  CHECK(among_1000 < alone / 100);
}

TEST_CASE("a step that cannot fit gets advice that leaves room to spare") {
  constexpr Index gigabyte = 1'000'000'000;
  const train::MemoryNeed need{"the job", [](Index samples) { return (1 + samples) * gigabyte; },
                               16, 2, train::micro_batch_advice};
  CHECK_NOTHROW(need.check(17 * gigabyte));
  CHECK_ERROR(need.check(16 * gigabyte),
              "needs about 17.0 GB of memory, and only 16.0 GB are free; --micro-batch 8 ");
  CHECK_ERROR(need.check(10 * gigabyte), "--micro-batch 4 ");
  CHECK_ERROR(need.check(3 * gigabyte), "smaller --size");
}
