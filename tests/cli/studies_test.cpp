// Each study's whole protocol, on its phantoms.
#include "sample_images.hpp"
#include "shell.hpp"
#include "tiny_ortho/ortho/angle_phantom.hpp"
#include "tiny_ortho/ortho/ceph_phantom.hpp"
#include "tiny_ortho/ortho/photo_phantom.hpp"

namespace {

void check_quick_study(const Shell& shell, const std::string& program, double least_accuracy,
                       const std::vector<std::string>& parts) {
  shell.output_of("--quick --out study", program);
  CHECK(shell.json_in("study/metrics.json")["test"]["accuracy"] >= least_accuracy);
  const std::string report = read_file(shell / "study/report.html");
  for (const std::string& part : parts) CHECK_MESSAGE(has(report, part), part);
  CHECK(has(report, "Published"));
  CHECK_FALSE(has(report, "phantom-"));
  for (const auto& file : std::filesystem::recursive_directory_iterator(shell / "study")) {
    if (file.path().extension() == ".html") CHECK(has(read_file(file), "synthetic"));
  }
}

}  // namespace

TEST_SUITE_BEGIN("studies");

TEST_CASE("the suture study") {
  check_quick_study(
      Shell(), "study-suture", 0.6,
      {"Balancing by undersample", "Test accuracy in each epoch", "Treatment decision", "0.9575"});
}

TEST_CASE("the CVM study") {
  check_quick_study(Shell(), "study-cvm", 0.5,
                    {"Grid search", "growth spurt", "rater geometric rule", "0.6162"});
}

TEST_CASE("the CVM study finds the phases of a cohort without CS1, and obeys the user's settings") {
  const Shell shell;
  for (const std::string stage : {"A2", "B3", "C4", "D5", "E6"})
    std::filesystem::rename(shell / "data" / stage.substr(0, 1),
                            shell / ("data/CS" + stage.substr(1)));
  shell.output_of(
      "data --quick --models photo_cnn_facial --epochs 1 --lr 0.005 --optimizer adamw --out study",
      "study-cvm");
  CHECK(has(read_file(shell / "study/report.html"), "Chosen on validation: adamw at 0.005"));
  const json phases =
      shell.json_in("study/runs/02-photo_cnn_facial/metrics.json")["test"]["confusion"];
  for (const int phase : {0, 1, 2})
    CHECK(phases[phase][0].get<int>() + phases[phase][1].get<int>() + phases[phase][2].get<int>() ==
          (phase == 0 ? 1 : 2));
}

TEST_CASE("the surgery study, and its two models on a new cephalogram and on noise") {
  const Shell shell;
  check_quick_study(shell, "study-surgery", 0.85,
                    {"PDJ at each limit", "ROC from detected landmarks", "8.54"});
  const json detector = shell.json_in("study/detector/metrics.json")["test"];
  CHECK(detector["pdj"] >= 0.9);
  CHECK(detector["mean_error_mm"] <= 3);

  const Landmarks truth = ortho::ceph_phantom_points(true, Random(99));
  write_image(shell / "new/head.png", ortho::ceph_phantom(truth, Random(98)));
  write_image(shell / "new/static.png", noise_image(224, 256, 1));
  CHECK(has(shell.output_of("landmarks predict study/detector new --spacing 0.7 --out found"),
            "static.png\tno detection"));
  CHECK(has(shell.output_of("measure found/labelme --screen study"), ",surgery,"));

  Image hidden = ortho::ceph_phantom(truth, Random(98));
  const Place nasion = truth[static_cast<int>(ortho::Ceph::n)].value_or(0);
  std::ranges::fill(hidden.samples().first(hidden.width() * std::lround(nasion.imag() + 30)), 25);
  write_image(shell / "hidden.png", hidden);
  CHECK(has(shell.output_of("landmarks predict study/detector hidden.png --out partly"),
            "not found: N\n"));
}

TEST_CASE("the Angle study") {
  const Shell shell;
  check_quick_study(shell, "study-angle", 0.8,
                    {"Specificity, validation against lr", "What the policy kept",
                     "Corrected resampled t", "Mean ROC curves", "0.63 to 0.64"});
  CHECK(shell.json_in("study/cross_validation.json")["arms"].size() == 2);
  CHECK(has(shell.output_of("--quick --out study --resume", "study-angle"), "finished already"));
}

TEST_CASE("a policy search drops the flip that changes the class, and not the one that keeps it") {
  const Shell shell;
  const data::Dataset bites = ortho::angle_phantoms({150, 150, 150}, 64, 0);
  for (Index i = 0; i < std::ssize(bites.samples); ++i)
    write_image(shell / "bites" / bites.samples[i].file, bites.read(i));
  shell.output_of(
      "autoaugment bites --size 40 --critic-width 8 --task-weight 100 --epochs 40 --operations "
      "horizontal-flip,vertical-flip --out policy");
  const json uses = shell.json_in("policy/metrics.json")["uses_per_image"];
  const auto kept = [&](const char* flip) {
    return uses[flip]["learned"].get<double>() / uses[flip]["start"].get<double>();
  };
  CHECK(kept("vertical-flip") < 0.5);
  CHECK(kept("vertical-flip") < kept("horizontal-flip") / 2);
}

TEST_CASE("the photo study, and sorting a mixed folder with its two models") {
  const Shell shell;
  check_quick_study(shell, "study-photos", 0.9, {"The facial model", "The intraoral model"});

  std::vector<std::string> places;
  for (const auto& [kind, name] : {std::pair(ortho::PhotoKind::facial, "facial_"),
                                   {ortho::PhotoKind::intraoral, "intraoral_"}}) {
    const data::Dataset photos = ortho::photo_phantoms(kind, 4, 64, 99);
    for (Index i = 0; i < std::ssize(photos.samples); ++i) {
      write_image(shell / join_text("mixed/", places.size(), ".png"), photos.read(i));
      places.push_back(name + photos.classes.names[photos.samples[i].label]);
    }
  }
  write_image(shell / "mixed/static.png", noise_image(64, 64, 3));
  write_file(shell / "mixed/cut.jpg", "");
  shell.output_of(
      "sort mixed --models study/facial.safetensors,study/intraoral.safetensors --out sorted");

  std::size_t placed = 0;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const std::string file = join_text(i, ".png");
    const bool is_placed = exists(shell / "sorted" / places[i] / file);
    CHECK(read_file(shell / "sorted" / (is_placed ? places[i] : "review") / file) ==
          read_file(shell / "mixed" / file));
    placed += is_placed ? 1 : 0;
  }
  CHECK(placed >= places.size() * 3 / 4);
  for (const char* doubtful : {"static.png", "cut.jpg"})
    CHECK(exists(shell / "sorted/review" / doubtful));
}

TEST_SUITE_END();
