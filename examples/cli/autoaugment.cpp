// tiny-ortho autoaugment
#include "search_console.hpp"
#include "several_runs.hpp"
#include "tiny_ortho/report/sections.hpp"

namespace cli {
namespace {

struct PolicyRequest : Destination {
  train::Choices input;  ///< those settings of `train` that decide what the images look like
  train::Choices search;
};

void autoaugment(const PolicyRequest& request, Device device) {
  const train::PolicySearchOptions options =
      checking_usage([&] { return train::policy_search_from(request.search); });
  const train::Choices fixed{{"model", "resnet18"}, {"weights", "none"}, {"policy", "search"}};
  train::Arm arm{
      "", checking_usage([&] { return train::settings_from(fixed | request.input); }), {}};
  checking_usage([&] { return read_policy(arm.settings); });  // refuses a model of rows
  train::RunOptions console = console_options(device, request, true);
  console.team = &train::alone();
  train::Experiment experiment(
      request.out, train::config_toml(request.input | request.search, "tiny-ortho autoaugment"),
      console);
  if (experiment.folder().is_finished())
    return fmt::print("The search in {} has finished already\n", request.out);
  arm.settings.batch = 2;  // that model is never trained, so its usual batch need not fit
  arm.dataset = read_and_split(experiment, {arm});
  experiment.claim();

  const std::string title = "A learned augmentation policy";
  report::Page page(title, false);
  report::Page cases = report::cases_page(title, false);
  page.heading("Data");
  report::add_data(page, arm.dataset);
  page.heading("The policy");
  const std::string metrics = run_policy_search(arm, options, experiment, page, cases);
  page.save(experiment.folder().path() / "report.html");
  cases.save(experiment.folder().path() / "cases.html");
  experiment.folder().finish(metrics);
  fmt::print(
      "Open {0}/report.html and {0}/samples.png\nTo train with the policy, add --policy "
      "{0}/policy.json and keep the seed\nTo see whether it beats no augmentation, give "
      "`tiny-ortho compare` --vary policy=none,default,{0}/policy.json\n",
      request.out);
}

}  // namespace

Job autoaugment_command(const Command& command) {
  const auto request = std::make_shared<PolicyRequest>();
  command.only_settings(request->input,
                        {"data", "model", "classes", "label", "patient", "groups", "ignore",
                         "encoding", "size", "inner-size", "fit", "normalise", "seed"});
  command.policy_search_settings(request->search);
  command.destination(*request, "the policy and the report");
  return [request](const Hardware& hardware) { autoaugment(*request, hardware.device); };
}

}  // namespace cli
