// Runs the searches' parts on tensors that a parity test has saved, and saves the results for it.
//   search-probe operation NAME IN OUT  its output, and the gradients of the images and the amount
//   search-probe replay NAME IN OUT     an image after it, with the policy's file as OUT.json
//   search-probe penalty - IN OUT       the gradient penalty, and the critic's gradients
//   search-probe step - IN OUT          a step's losses, gradients and new weights
//   search-probe asha - IN OUT          each trial's last epoch, for reports in a given order
//   search-probe t-tests - IN OUT
#include <iostream>

#include "tiny_ortho/eval/t_tests.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/io/safetensors.hpp"
#include "tiny_ortho/train/asha.hpp"
#include "tiny_ortho/train/policy_game.hpp"

using namespace tiny_ortho;

namespace {

StateDict run_operation(const std::string& name, const StateDict& given) {
  const Tensor images = clone(given.at("images")).set_requires_grad();
  const Tensor amount = clone(given.at("amount")).set_requires_grad();
  const Tensor output = data::find_operation(name).apply(images, amount, Random(0));
  const Gradients grads = grad(output, {images, amount}, {.seed = given.at("seed")});
  return {{"output", output}, {"images", grads[0]}, {"amount", grads[1]}};
}

StateDict run_replay(const std::string& name, const StateDict& given, const std::string& file) {
  const Tensor& pixels = given.at("image");
  Image image(pixels.size(1), pixels.size(0), static_cast<int>(pixels.size(2)));
  std::ranges::copy(pixels.to_vector<std::uint8_t>(), image.samples().begin());
  const data::Policy policy{{{{{name, given.at("amount").item(), 1}}}}};
  write_file(file, policy_json(policy, {.width = image.width(), .height = image.height()}));
  const Image changed = replay(data::parse_policy(read_file(file)), image, Random(0));
  return {{"image", clone(Tensor::borrow(changed.samples().data(), pixels.shape(), DType::uint8))}};
}

void load_under(const std::string& prefix, const StateDict& given, nn::Module& module) {
  module.to(given.at("images").dtype());
  for (const auto& [name, tensor] : module.state_dict())
    copy_values(tensor, given.at(prefix + name));
}

StateDict run_game(bool is_whole_step, const StateDict& given) {
  train::PolicySearchOptions options = train::PolicySearchOptions::published();
  options.sub_policies = 3;
  train::RelaxedPolicy policy(options, false);
  train::Critic critic(3, 8);
  load_under("policy.", given, policy);
  load_under("critic.", given, critic);
  const Tensor& images = given.at("images");
  StateDict results;
  if (is_whole_step) {
    const auto [distance, penalty, real_class, augmented_class] =
        train::PolicyGame(policy, critic, {}, options).step(images, given.at("labels"), Random(0));
    results["losses"] = Tensor::from<double>({distance, penalty, real_class, augmented_class});
  } else {
    results["losses"] =
        gradient_penalty(critic, slice(images, 0, 0, 4), slice(images, 0, 4, 8), Random(0));
    results["losses"].backward();
  }
  for (const auto& [prefix, module] :
       {std::pair<const char*, nn::Module*>("policy.", &policy), {"critic.", &critic}}) {
    for (const auto& [name, tensor] : module->state_dict()) results[prefix + name] = tensor;
    for (const auto& [name, tensor] : module->grad_dict())
      results[join_text("grad.", prefix, name)] = tensor;
  }
  return results;
}

StateDict run_asha(const StateDict& given) {
  const Tensor& scores = given.at("scores");
  train::Asha asha(scores.size(1),
                   {given.at("grace").item<Index>(), given.at("reduction").item<Index>()});
  std::vector<Index> epochs(scores.size(0));
  std::vector<bool> is_stopped(epochs.size());
  for (const Index trial : given.at("order").to_vector<Index>()) {
    if (is_stopped[trial]) continue;
    const Index epoch = ++epochs[trial];
    is_stopped[trial] =
        !asha.goes_on(trial, epoch, scores.data<double>()[trial * scores.size(1) + epoch - 1]);
  }
  return {{"epochs", Tensor::from(epochs)}};
}

StateDict run_t_tests(const StateDict& given) {
  const std::vector<double> first = given.at("first").to_vector<double>();
  const std::vector<double> second = given.at("second").to_vector<double>();
  const auto as_tensor = [](const eval::TTest& test) {
    return Tensor::from<double>({test.t.value(), test.p.value()});
  };
  const auto [low, high] = eval::Spread(first).interval();
  return {{"interval", Tensor::from<double>({low, high})},
          {"independent", as_tensor(eval::independent_t_test(first, second))},
          {"corrected", as_tensor(eval::corrected_t_test(first, second))}};
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  const StateDict given = read_safetensors(words.at(3)).tensors;
  const std::string& out = words.at(4);
  write_safetensors(out, [&, command = words[1]] {
    if (command == "operation") return run_operation(words[2], given);
    if (command == "replay") return run_replay(words[2], given, out + ".json");
    if (command == "asha") return run_asha(given);
    return command == "t-tests" ? run_t_tests(given) : run_game(command == "step", given);
  }());
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
