#include "tiny_ortho/report/profile.hpp"

#include <doctest/doctest.h>

#include "tiny_ortho/tiny_ortho.hpp"

using namespace tiny_ortho;

TEST_CASE("the ops that another hook runs are in no profile") {
  struct Busy : OpHook {
    void after(const OpEvent& /*event*/, std::span<const Tensor> outputs) override {
      exp(outputs[0]);
    }
  };
  const Tensor x = ones({2});
  const Profiler profiler;
  const Busy busy;
  sin(sin(x));
  CHECK(profiler.by_op().size() == 1);
  CHECK(profiler.by_op().at("sin").calls == 2);
}

TEST_CASE("a profile counts each op once, with its backward's work, even after an error") {
  nn::Sequential net;
  net.append<nn::Linear>(8, 4);
  optim::Sgd sgd(net.parameters(), {.lr = 0.1});
  const Tensor x = ones({3, 8});

  const Profiler profiler;
  try {
    const Op failing("failing", {x});
    throw Error("half-way");
  } catch (const Error&) {
    CHECK(profiler.calls().empty());
  }
  sum(net(x)).backward();
  sgd.step();

  for (const char* op : {"linear", "linear backward"}) {
    CHECK(profiler.by_op().at(op).calls == 1);
    CHECK(profiler.by_op().at(op).multiply_adds == 3 * 8 * 4);
  }
  CHECK_FALSE(profiler.by_op().contains("matmul"));
  CHECK(profiler.by_op().at("optimizer_step").bytes_in_use > 0);
  CHECK(profiler.by_module().at("0").multiply_adds == 2 * 3 * 8 * 4);
  CHECK(report::profile_tables(profiler).find("linear backward") != std::string::npos);

  const auto trace = nlohmann::json::parse(report::profile_trace(profiler));
  CHECK(trace["traceEvents"].size() == 2 * profiler.calls().size());
  CHECK(trace["traceEvents"][0]["name"] == *profiler.calls()[0].op);
}
