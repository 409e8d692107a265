// tiny-ortho-bench: times cases by the wall clock, with Google Benchmark.
#include <benchmark/benchmark.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

#include "cases.hpp"
#include "tiny_ortho/cpu/dispatch.hpp"
#include "tiny_ortho/cpu/thread_pool.hpp"

namespace {

using namespace tiny_ortho;

// Google Benchmark calls a case several times, so the latest one's work is kept, warmed up.
const bench::Work& work_for(const std::string& name, const bench::Setup& setup) {
  static std::string current;
  static bench::Work work;
  if (current != name) {
    work = {};
    work = setup();
    work.run();
    current = name;
  }
  return work;
}

void add_case(const std::string& name) {
  const auto time = [name, setup = bench::parse_case(name)](benchmark::State& state) {
    const bench::Work& work = work_for(name, setup);
    while (state.KeepRunning()) work.run();
    if (work.flops > 0) {
      state.counters["flops"] = {work.flops, benchmark::Counter::kIsIterationInvariantRate};
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), time)->UseRealTime()->Unit(benchmark::kMillisecond);
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> cases;
  std::string device = "cpu";
  int threads = thread_count();
  bool lists = false;

  CLI::App app("Times tiny_ortho's kernels and models.", "tiny-ortho-bench");
  app.add_option("CASE", cases, "With none, the standard set");
  app.add_option("--device", device, "Where to run")->check(CLI::IsMember({"cpu", "cuda"}));
  app.add_option("--threads", threads, "By default, every usable core");
  app.add_flag("--list", lists, "Print the cases' names, and stop");
  app.footer("Cases, where PRECISION is fp32 or bf16:\n" + bench::case_forms() +
             "\nGoogle Benchmark's --benchmark_* flags work too.\n\nExample:\n"
             "  tiny-ortho-bench attention/fwdbwd/fp32/16x12x197x64 --benchmark_repetitions=5");
  // Google Benchmark takes its own flags out, but would answer --help itself.
  const bool helps = std::ranges::count(argv, argv + argc, std::string_view("--help")) > 0;
  if (!helps) benchmark::Initialize(&argc, argv);
  try {
    app.parse(argc, argv);
    set_thread_count(threads);
    if (cases.empty()) cases = bench::standard_cases();
    for (const std::string& name : cases) add_case(name);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const Error& error) {
    std::cerr << "tiny-ortho-bench: " << error.what() << '\n';
    return 2;
  }
  if (lists) {
    for (const std::string& name : cases) std::cout << name << '\n';
    return 0;
  }

  try {
    const DeviceScope scope(device == "cuda" ? Device::cuda : Device::cpu);
    require_device(default_device());
    benchmark::AddCustomContext("instruction_set", to_string(cpu::instruction_set()));
    benchmark::AddCustomContext("threads", std::to_string(threads));
    benchmark::RunSpecifiedBenchmarks();
  } catch (const Error& error) {
    std::cerr << "tiny-ortho-bench: " << error.what() << '\n';
    return 1;
  }
}
