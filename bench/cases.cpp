#include "cases.hpp"

#include <algorithm>
#include <memory>

#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/cpu/ceiling.hpp"
#include "tiny_ortho/ops/replay.hpp"
#include "tiny_ortho/tiny_ortho.hpp"

namespace bench {
namespace {

using namespace tiny_ortho;
using Inputs = std::vector<Tensor>;

struct Request {
  std::string variant;  // fwd, fwdbwd or a model's name
  DType precision = DType::fp32;
  bool is_int8 = false;
  std::vector<Index> sizes;
};

double forward_flops(const std::function<void()>& forward) {
  struct Counter : OpHook {
    void before(const OpEvent& event) override { multiply_adds += event.multiply_adds; }
    Index multiply_adds = 0;
  } counter;
  const NoGrad no_grad;
  forward();
  return 2 * static_cast<double>(counter.multiply_adds);
}

// A GPU's cache holds a whole small case, which a model's layers never find there. So a GPU goes
// round copies of the case that together are several times as large.
int passes_for(const Inputs& inputs) {
  if (default_device() != Device::cuda) return 1;
  Index bytes = 0;
  for (const Tensor& x : inputs) bytes += x.count() * size_of(x.dtype());
  return static_cast<int>(std::clamp<Index>(ceil_div(Index{256} << 20, bytes), 2, 128));
}

Inputs random_inputs(const std::vector<Shape>& shapes, DType dtype) {
  Inputs inputs;
  for (const Shape& shape : shapes) inputs.push_back(uniform(shape, -1, 1, dtype));
  return inputs;
}

// `with_backward` is what the forward and backward passes count as, in forward passes.
Work op_work(const Request& request, const std::vector<Shape>& shapes, const TensorFunction& op,
             double with_backward = 3) {
  const bool goes_back = request.variant == "fwdbwd";
  const Inputs sample = random_inputs(shapes, request.precision);
  const Shape output = op(sample).shape();
  std::vector<std::function<Inputs()>> passes(passes_for(sample));
  for (auto& pass : passes) {
    Inputs inputs = random_inputs(shapes, request.precision);
    if (goes_back) {
      const Tensor seed = uniform(output, -1, 1, request.precision);
      for (Tensor& input : inputs) input.set_requires_grad();
      pass = [=] { return grad(op(inputs), inputs, {.seed = seed}); };
    } else {
      pass = [=] { return Inputs{op(inputs)}; };
    }
  }
  const auto run = [=] {
    std::vector<Inputs> results;  // held, so that each pass writes to memory of its own too
    results.reserve(passes.size());
    for (const auto& pass : passes) results.push_back(pass());
  };
  return {.run = run,
          .flops = (goes_back ? with_backward : 1) * forward_flops([&] { op(sample); }),
          .passes = static_cast<int>(passes.size())};
}

// Forward reads x and writes y. Backward reads x and a gradient, and writes another.
Work streaming_work(const Request& request, Tensor (*function)(const Tensor&)) {
  const Index count = request.sizes[0];
  Work work = op_work(request, {{count}}, [=](const Inputs& in) { return function(in[0]); });
  const Index arrays = request.variant == "fwdbwd" ? 5 : 2;
  work.bytes = static_cast<double>(arrays * count * size_of(request.precision));
  return work;
}

Work attention_work(const Request& request) {
  const auto& n = request.sizes;
  return op_work(
      request, {{n[0], n[2], 3, n[1], n[3]}},
      [](const Inputs& in) { return packed_attention(in[0]); }, 3.5);
}

// Swin's: a learned bias for each head, and a mask for each window of an image.
Work window_attention_work(const Request& request) {
  const auto& n = request.sizes;
  const Tensor mask = less(uniform({n[1], 1, n[3], n[3]}), 0.25) * -100;
  return op_work(
      request, {{n[0] * n[1], n[3], 3, n[2], n[4]}, {n[2], n[3], n[3]}},
      [=](const Inputs& in) { return packed_attention(in[0], {.bias = in[1], .mask = mask}); },
      3.5);
}

Work matmul_work(const Request& request) {
  const auto& n = request.sizes;
  return op_work(request, {{n[0], n[1]}, {n[2], n[1]}},
                 [](const Inputs& in) { return linear(in[0], in[1]); });
}

Work conv_work(const Request& request) {
  const auto& n = request.sizes;
  const ConvOptions options{.stride = n[5], .padding = n[4] / 2};
  return op_work(request, {{n[0], n[1], n[1], n[2]}, {n[3], n[4], n[4], n[2]}},
                 [=](const Inputs& in) { return conv2d(in[0], in[1], {}, options); });
}

Work layer_norm_work(const Request& request) {
  const auto& n = request.sizes;
  return op_work(request, {{n[0], n[1]}, {n[1]}, {n[1]}},
                 [](const Inputs& in) { return layer_norm(in[0], in[1], in[2]); });
}

Work batch_norm_work(const Request& request) {
  const auto& n = request.sizes;
  return op_work(request, {{n[0], n[1]}, {n[1]}, {n[1]}},
                 [](const Inputs& in) { return batch_norm(in[0], in[1], in[2]); });
}

Work model_work(const Request& request, bool trains) {
  const Index batch = request.sizes[0];
  const Index size = request.sizes[1];
  const models::Architecture& architecture = models::find(request.variant);
  const models::Options options{.width = size, .height = size};
  const auto model = architecture.create(options);
  model->train(trains);
  const Tensor images = uniform(architecture.input_shape(batch, options), -2, 2);
  const auto logits = [=, precision = request.precision] {
    const PrecisionScope scope(precision);
    return model->forward(images);
  };
  if (!trains) {
    model->freeze();
    if (request.is_int8) nn::quantise(*model, logits);
    return {logits, forward_flops(logits)};
  }
  const Tensor labels =
      to(uniform({batch}, 0, static_cast<double>(architecture.classes - 1)), DType::int64);
  const auto optimizer = std::make_shared<optim::Sgd>(
      model->parameters(), optim::SgdOptions{.lr = 1e-4, .momentum = 0.9});
  const auto step = [=] {
    optimizer->zero_grad();
    cross_entropy(logits(), labels).backward();
    optimizer->step();
  };
  return {step, 3 * forward_flops(logits)};
}

// On a GPU, the second run records a CUDA graph, which later runs replay.
Work replayed(Work work) {
  const auto step = std::make_shared<Replayable>([run = work.run](const Inputs& /*none*/) {
    run();
    return Inputs{};
  });
  work.run = [=] { (*step)({}); };
  return work;
}

template <bool IsLight>
Work keypoint_work(const Request& request) {
  return detector_work(IsLight, request.variant == "fwdbwd", request.sizes[0], request.sizes[1],
                       request.precision);
}

struct Kind {
  const char* form;
  Work (*make)(const Request&);
  bool can_replay = true;  // not if it reads values back
};

constexpr Kind kinds[] = {
    {"attention/{fwd,fwdbwd}/PRECISION/BATCHxHEADSxTOKENSxDIM", attention_work},
    {"window_attention/{fwd,fwdbwd}/PRECISION/BATCHxWINDOWSxHEADSxTOKENSxDIM",
     window_attention_work},
    {"train/NAME/PRECISION/BATCHxSIZE", [](const Request& r) { return model_work(r, true); }},
    {"infer/NAME/{PRECISION,int8}/BATCHxSIZE",
     [](const Request& r) { return model_work(r, false); }},
    {"keypoint_rcnn/{fwd,fwdbwd}/PRECISION/BATCHxSIZE", keypoint_work<false>, false},
    {"light_keypoint_rcnn/{fwd,fwdbwd}/PRECISION/BATCHxSIZE", keypoint_work<true>, false},
    {"autoaugment/PRECISION/BATCHxSIZE",
     [](const Request& r) { return policy_search_work(r.sizes[0], r.sizes[1], r.precision); },
     false},
    {"matmul/PRECISION/ROWSxDEPTHxCOLUMNS", matmul_work},
    {"conv/{fwd,fwdbwd}/PRECISION/BATCHxSIZExCHANNELSxFILTERSxWINDOWxSTRIDE", conv_work},
    {"gelu/{fwd,fwdbwd}/PRECISION/ELEMENTS",
     [](const Request& r) { return streaming_work(r, gelu); }},
    {"copy/PRECISION/ELEMENTS", [](const Request& r) { return streaming_work(r, clone); }},
    {"layer_norm/{fwd,fwdbwd}/PRECISION/ROWSxCHANNELS", layer_norm_work},
    {"batch_norm/{fwd,fwdbwd}/PRECISION/ROWSxCHANNELS", batch_norm_work},
    {"ceiling/PRECISION",
     [](const Request& r) {
       return Work{[dtype = r.precision] { cpu::run_at_ceiling(dtype); },
                   cpu::run_at_ceiling(r.precision)};
     }},
};

// Reads one field of a name into `request`, and says whether it fits that field of the form.
bool read_field(const std::string& form, const std::string& field, Request& request) {
  if (form == "{PRECISION,int8}") {
    request.is_int8 = field == "int8";
    return request.is_int8 || read_field("PRECISION", field, request);
  }
  if (form == "PRECISION") {
    request.precision = field == "bf16" ? DType::bf16 : DType::fp32;
    return field == to_string(request.precision);
  }
  if (form == "NAME" || form == "{fwd,fwdbwd}") {
    request.variant = form == "NAME" ? models::find(field).name : field;
    return form == "NAME" || field == "fwd" || field == "fwdbwd";
  }
  for (const std::string& size : text::split(field, 'x'))
    request.sizes.push_back(text::number<Index>(size).value_or(0));
  return std::ranges::min(request.sizes) > 0 &&
         request.sizes.size() == text::split(form, 'x').size();
}

}  // namespace

Setup parse_case(const std::string& name) {
  const std::vector<std::string> fields = text::split(name, '/');
  for (const Kind& kind : kinds) {
    const std::vector<std::string> form = text::split(kind.form, '/');
    if (fields[0] != form[0]) continue;
    Request request;
    bool fits = fields.size() == form.size();
    for (std::size_t i = 1; fits && i < form.size(); ++i)
      fits = read_field(form[i], fields[i], request);
    require(fits, "expected ", kind.form, ", got '", name, "'");
    return [=] { return kind.can_replay ? replayed(kind.make(request)) : kind.make(request); };
  }
  throw Error("there is no case like '", name, "'; --help lists them");
}

std::string case_forms() {
  std::string forms;
  for (const Kind& kind : kinds) forms += join_text("  ", kind.form, "\n");
  return forms;
}

}  // namespace bench
