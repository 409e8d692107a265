// tiny-ortho inspect
#include "tiny_ortho/data/inspect.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "console.hpp"
#include "tiny_ortho/eval/cohort.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;

struct Finding {
  const char* key;
  const char* title;
  data::SampleSets data::Inspection::*sets;
};

constexpr Finding findings[] = {
    {"repeats", "Repeated pictures", &data::Inspection::repeats},
    {"conflicting_labels", "Repeated pictures whose labels conflict", &data::Inspection::conflicts},
    {"repeats_in_two_splits", "Pictures in two splits", &data::Inspection::leaking_repeats},
    {"patients_in_two_splits", "Patients in two splits", &data::Inspection::leaking_patients}};

bool has_splits(const data::Dataset& dataset) {
  return dataset.members(data::Split::train).size() < dataset.samples.size();
}

void print_json(const data::Dataset& dataset, const data::Inspection& found) {
  using Json = nlohmann::ordered_json;
  Json all = {{"images", dataset.samples.size()}, {"classes", dataset.classes.names}};
  for (const data::Split split : data::all_splits) {
    if (!dataset.members(split).empty())
      all["counts"][has_splits(dataset) ? to_string(split) : "all"] = dataset.class_counts(split);
  }
  all["sizes"] = all["unreadable"] = Json::array();
  for (const auto& [size, count] : found.sizes)
    all["sizes"].push_back({{"width", size.first}, {"height", size.second}, {"images", count}});
  for (const auto& [sample, reason] : found.unreadable)
    all["unreadable"].push_back({{"file", dataset.samples[sample].file}, {"reason", reason}});
  for (const auto& [key, title, sets] : findings) {
    all[key] = Json::array();
    for (const std::vector<Index>& set : found.*sets) all[key].push_back(files_of(dataset, set));
  }
  all["notes"] = dataset.notes;
  fmt::print("{}\n", all.dump(-1, ' ', false, Json::error_handler_t::replace));
}

void print_counts(const data::Dataset& dataset) {
  for (const std::string& note : dataset.notes) fmt::print("Note: {}\n", note);
  fmt::print("Classes: {}\n",
             dataset.classes.names.empty() ? "none" : text::listed(dataset.classes.names));
  for (const data::Split split : data::all_splits) {
    const std::vector<Index> members = dataset.members(split);
    if (members.empty()) continue;
    fmt::print("  {:<10} {:>6} {}{}{}{}\n", has_splits(dataset) ? to_string(split) : "all",
               members.size(), dataset.read ? "images" : "rows",
               dataset.knows_patients()
                   ? fmt::format(" of {} patients", eval::count_people(dataset, members))
                   : "",
               dataset.classes.names.empty() ? "" : ": ",
               fmt::join(dataset.class_counts(split), ", "));
  }
}

void print_text(const data::Dataset& dataset, const data::Inspection& found) {
  print_counts(dataset);
  std::vector<std::pair<std::pair<Index, Index>, Index>> sizes(found.sizes.begin(),
                                                               found.sizes.end());
  std::ranges::stable_sort(sizes, std::greater(), [](const auto& entry) { return entry.second; });
  fmt::print("Sizes: {} different\n", sizes.size());
  sizes.resize(std::min<std::size_t>(sizes.size(), 5));
  for (const auto& [size, count] : sizes)
    fmt::print("  {}x{}: {}\n", size.first, size.second, count);
  fmt::print("Unreadable files: {}\n", found.unreadable.size());
  for (const auto& [sample, reason] : found.unreadable) fmt::print("  {}\n", reason);
  for (const auto& [key, title, sets] : findings) {
    fmt::print("{}: {}\n", title, (found.*sets).size());
    for (const std::vector<Index>& set : found.*sets) {
      std::vector<std::string> parts;
      for (const Index i : set) {
        const data::Sample& sample = dataset.samples[i];
        const std::string aside = sets == &data::Inspection::conflicts
                                      ? dataset.classes.names[sample.label]
                                      : to_string(sample.split);
        parts.push_back(sets == &data::Inspection::repeats
                            ? sample.file
                            : fmt::format("{} ({})", sample.file, aside));
      }
      fmt::print("  {}\n", text::listed(parts));
    }
  }
}

}  // namespace

Job inspect_command(const Command& command) {
  struct Request {
    std::string data;
    data::ReadOptions reading{.use = data::Use::looking};
    bool json = false;
  };
  const auto request = std::make_shared<Request>();
  command.option("data", request->data, "A folder of images or of class folders, or a table", true);
  command.flag("--json", request->json, "One JSON object");
  command.table_columns(request->reading);
  return [request](const Hardware& hardware) {
    const train::RunOptions console = console_options(hardware.device, {});
    const data::Dataset dataset = console.read(request->data, request->reading);
    (request->json ? print_json : print_text)(dataset, inspect(dataset, console.on_reading));
  };
}

}  // namespace cli
