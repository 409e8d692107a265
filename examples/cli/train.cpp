// tiny-ortho train
#include <fmt/core.h>

#include "commands.hpp"
#include "console.hpp"
#include "ranks.hpp"

namespace cli {

using namespace tiny_ortho;

Job train_command(const Command& command) {
  struct Request : Destination {
    train::Choices choices;
  };
  const auto request = std::make_shared<Request>();
  command.settings(request->choices);
  command.destination(*request, "the model and its results");

  return [request](const Hardware& hardware) {
    const train::Settings settings =
        checking_usage([&] { return train::settings_from(request->choices); });
    train::RunOptions options = console_options(hardware.device, *request);
    options.on_dataset = [&, describe = options.on_dataset](const data::Dataset& dataset) {
      describe(dataset);
      fmt::print(stderr, "Training {} from {} with {} at a rate of {}, in batches of {}\n",
                 settings.model, settings.weights == "none" ? "random weights" : settings.weights,
                 settings.training.optimizer, settings.training.lr, settings.batch);
      if (team().size() > 1)
        fmt::print(stderr, "{} ranks share each batch; rank 0 has {} thread(s)\n", team().size(),
                   thread_count());
    };
    const std::optional<train::Results> results = train::run(settings, request->out, options);
    if (!results) return fmt::print("The run in {} has finished already\n", request->out);
    print_results(*results);
    fmt::print("The model and its results are in {0}; open {0}/report.html\n", request->out);
  };
}

}  // namespace cli
