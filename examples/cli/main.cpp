// tiny-ortho
#include <span>
#include <tuple>
#include <vector>

#include "commands.hpp"
#include "ranks.hpp"

namespace {

using namespace cli;

struct Entry {
  const char* name;
  Job (*describe)(const Command&);
  const char* purpose;
  const char* example;
  bool is_shared = false;  ///< among the ranks, under mpirun
};

// clang-format off
constexpr Entry entries[] = {
    {"inspect", inspect_command, "Count a dataset, and find repeats, leaks and unreadable files", "labels.csv"},
    {"train", train_command, "Train a network on labelled images or rows", "radiographs --model resnet18 --out run", true},
    {"compare", compare_command, "Train several models or settings on one split", "labels.csv --models resnet18,resnet50 --vary balance=none,sampler --out comparison", true},
    {"tune", tune_command, "Search for the best settings, stopping poor trials early", "labels.csv --model resnet18 --vary lr=1e-6..1e-2 --vary batch=8,16,32 --out search", true},
    {"autoaugment", autoaugment_command, "Learn an augmentation policy, by Faster AutoAugment", "labels.csv --size 128 --out policy"},
    {"cross-validate", cross_validate_command, "Score a model, or compare some, over k folds", "labels.csv --model resnet18 --vary policy=default,search --out folds", true},
    {"evaluate", evaluate_command, "Score a saved model on new data", "run other_clinic --out scores"},
    {"predict", predict_command, "Classify images, or a table's rows", "run new.png more_images --json"},
    {"explain", explain_command, "Draw Grad-CAM heat maps", "run new.png --out maps"},
    {"export", export_command, "Write a smaller model, in bf16 or int8, and check it against the original", "run --precision int8 --out small.safetensors"},
    {"sort", sort_command, "Copy images into one folder for each class", "photos --models facial,intraoral --out sorted"},
    {"slice", slice_command, "Take an axial slice from a CBCT series", "cbct_export --at 41.5 --tilt 6 --out palate.png"},
    {"measure", measure_command, "Cephalometric measurements, screening or the CVM stage, from landmarks", "points.csv --spacing 0.1 --screen screening_run"},
    {"models", models_command, "List the architectures, or describe one", "resnet18 --size 320 --batch 8"},
    {"info", info_command, "Show the instruction set, threads and optional parts", ""},
};
constexpr Entry landmark_entries[] = {
    {"train", train_landmarks_command, "Train a Keypoint R-CNN on annotated images", "points.csv --spacing 0.1 --out run"},
    {"predict", predict_landmarks_command, "Find the landmarks in images", "run new.png more_images --out found"},
};
// clang-format on

std::function<void()> describe(const Command& program, Hardware& hardware) {
  std::vector<std::tuple<Command, Job, bool>> jobs;
  const auto add = [&](const Command& parent, const std::string& start,
                       std::span<const Entry> all) {
    for (const auto& [name, describe_command, purpose, example, is_shared] : all) {
      const Command command =
          parent.add_command(name, purpose, tiny_ortho::join_text(start, name, " ", example));
      jobs.emplace_back(command, describe_command(command), is_shared);
      command.hardware(hardware);
    }
  };
  add(program, "tiny-ortho ", entries);
  add(program.add_command("landmarks", "Train a landmark detector, or use one",
                          "tiny-ortho landmarks train points.csv --out run"),
      "tiny-ortho landmarks ", landmark_entries);
  return [jobs, &hardware] {
    for (const auto& [command, job, is_shared] : jobs) {
      if (command.was_chosen())
        return is_shared ? job(hardware) : on_one_rank([&, &work = job] { work(hardware); });
    }
    throw Misuse("name a command; --help lists them");
  };
}

}  // namespace

int main(int argc, char** argv) {
  return run_program(
      argc, argv, "tiny-ortho", "Trains image classifiers and landmark detectors, and uses them.",
      "tiny-ortho train radiographs --model resnet18 --out run\n  tiny-ortho predict run new.png",
      describe);
}
