// Kills, Ctrl-C, full disks and too little memory. With TINY_ORTHO_THOROUGH set, as in `./run
// full`, there are far more of them.
#include <chrono>
#include <csignal>
#include <map>

#include "cephalograms.hpp"
#include "shell.hpp"
#include "tiny_ortho/core/system.hpp"
#include "tiny_ortho/io/safetensors.hpp"

namespace faults {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;

bool is_thorough() { return !os::environment("TINY_ORTHO_THOROUGH").empty(); }

// Each has several steps in an epoch. The searches have an arm that diverges, and ASHA stops some.
std::vector<std::string> resumable_jobs() {
  const std::string model = " data " + small_model + " --batch 4 ";
  return {"train" + model,
          "landmarks train points.csv --weights none --size 32 --grid 4 --epochs 2 --batch 3",
          "compare" + model + "--vary lr=1e-2,1e30,1e-3",
          "tune" + model + "--search grid --vary lr=1e-2,1e30,1e-3,1e-4 --reduction 2",
          "cross-validate" + model + "--folds 3",
          "autoaugment data --size 24 --epochs 2 --batch 4 --critic-width 4"};
}

Files files_in(const fs::path& folder) {
  Files files;
  std::error_code absent;
  for (const auto& entry : fs::recursive_directory_iterator(folder, absent)) {
    if (entry.is_regular_file()) files[entry.path().lexically_relative(folder)] = read_file(entry);
  }
  return files;
}

// The names of those that differ, or that only one side has.
std::string differences(const Files& first, const Files& second) {
  std::string names;
  for (const auto& [name, bytes] : first)
    names += second.contains(name) && second.at(name) == bytes ? "" : name + " ";
  for (const auto& [name, bytes] : second) names += first.contains(name) ? "" : name + " ";
  return names;
}

// A command that writes to `out`, and what it leaves there when nothing goes wrong.
struct Trial {
  Trial(const Shell& in, const std::string& job, const std::string& target = "out")
      : shell(in), arguments(job + " --out " + target) {
    clear();
    const auto start = std::chrono::steady_clock::now();
    shell.output_of(arguments);
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    expected = files_in(shell / "out");
    REQUIRE_FALSE(expected.empty());
  }

  void clear() const { remove_all(shell / "out"); }

  Reply run(const std::string& before, const std::string& flags) const {
    return shell.command(
        join_text(before, " '", TINY_ORTHO_PROGRAMS, "/tiny-ortho' ", arguments, " ", flags));
  }

  // From the start. It gives nothing if the command ends before that call.
  std::optional<Reply> run_with_fault(Index call, int signal, const std::string& flags = "") const {
    clear();
    const Reply reply =
        run(join_text("FAULT_AT=", call, " FAULT_SIGNAL=", signal,
                      " ASAN_OPTIONS=verify_asan_link_order=0 env --default-signal LD_PRELOAD='",
                      TINY_ORTHO_FAULTY_DISK, "'"),
            flags);
    return has(reply.err, "[fault]") ? std::optional(reply) : std::nullopt;
  }

  // A few files are rewritten as a job goes on. Any other must have its final contents.
  void check_files_are_whole() const {
    for (const auto& [name, bytes] : files_in(shell / "out")) {
      CAPTURE(name);
      if (name.ends_with(".safetensors")) {
        CHECK_NOTHROW(read_safetensors(shell / "out" / name));
      } else if (name.ends_with("ledger.json")) {
        CHECK(json::accept(bytes));
      } else if (name.ends_with("history.csv")) {
        CHECK(bytes.ends_with('\n'));
      } else if (expected.contains(name)) {
        CHECK((bytes == expected.at(name)));
      }
    }
  }

  bool has_saved_part_way() const {
    return std::ranges::any_of(files_in(shell / "out"), [&](const auto& file) {
      return file.first.ends_with("checkpoint.safetensors") &&
             read_safetensors(shell / "out" / file.first).tensors.contains("step");
    });
  }

  void check_ending() const { CHECK(differences(files_in(shell / "out"), expected) == ""); }

  void resume_and_check() const {
    shell.output_of(arguments + " --resume");
    check_ending();
  }

  const Shell& shell;
  std::string arguments;
  Files expected;
  double seconds = 0;
};

struct FaultShell : Shell {
  FaultShell() { write_cephalograms(*this, 4); }
};

// A file takes six calls, so a stride of five meets every file, and each kind of call.
Index stride_for(const std::string& job) {
  if (is_thorough()) return job.starts_with("train") ? 1 : 5;
  return job.starts_with("train") ? 13 : job.starts_with("landmarks") ? 41 : 97;
}

}  // namespace

TEST_SUITE("faults") {
  TEST_CASE("a job that is killed at random moments ends with the bits of an unbroken one") {
    const FaultShell shell;
    const Index least_kills = is_thorough() ? 50 : 3;
    Random random(0);
    for (const std::string& job : resumable_jobs()) {
      CAPTURE(job);
      const Trial trial(shell, job);
      Index kills = 0;
      // The waits grow, so that kills fall in every stage. They start again if it finished too
      // soon.
      for (double growth = 4 / static_cast<double>(least_kills); kills < least_kills; growth /= 2) {
        trial.clear();
        kills = 0;
        for (double longest = trial.seconds * growth / 8;;
             ++kills, longest += trial.seconds * growth / 8) {
          const Reply reply =
              trial.run("timeout --foreground --preserve-status -s KILL " +
                            text::fixed(0.001 + random.uniform(0, longest), 4),
                        "--resume --save-every " + text::fixed(trial.seconds / 30, 4));
          if (reply.status == 0) break;
          REQUIRE_MESSAGE(reply.status == 128 + SIGKILL, reply.err);
        }
        trial.check_ending();
      }
      MESSAGE(kills, " kills");
    }
  }

  TEST_CASE("a job that meets a full disk, or is killed in a write, loses nothing") {
    const FaultShell shell;
    for (const std::string& job : resumable_jobs()) {
      CAPTURE(job);
      const Trial trial(shell, job);
      Index faults = 0;
      for (const int signal : {0, SIGKILL}) {
        bool had_model = false;
        for (Index call = signal == 0 ? 1 : 4;
             const auto reply = trial.run_with_fault(call, signal);
             call += stride_for(job), ++faults) {
          CAPTURE(call);
          INFO(reply->err);
          CHECK(reply->status == (signal == 0 ? 1 : 128 + signal));
          if (signal == 0) CHECK(has(reply->err, "No space left on device"));
          trial.check_files_are_whole();
          const bool has_model = exists(shell / "out/model.safetensors");
          CHECK(has_model >= std::exchange(had_model, has_model));
          if (has_model && job.starts_with("train")) shell.output_of("predict out data/A");
          trial.resume_and_check();
        }
      }
      CHECK(faults >= 2);
      MESSAGE(faults, " faults");
    }
  }

  TEST_CASE("other commands fail on a full disk, leave only whole files, and spare their inputs") {
    const FaultShell shell;
    shell.output_of(resumable_jobs()[0] + " --out run");
    shell.output_of(resumable_jobs()[1] + " --out detector");
    const auto inputs = [&] {
      return std::vector{files_in(shell / "run"), files_in(shell / "data"),
                         files_in(shell / "cephs")};
    };
    const std::vector<Files> before = inputs();
    for (const auto& [job, target] : {std::pair("evaluate run data", "out"),
                                      {"export run --least-agreement 0", "out/small.safetensors"},
                                      {"explain run data/A", "out"},
                                      {"sort data/A --models run", "out"},
                                      {"landmarks predict detector cephs/100.png", "out"}}) {
      CAPTURE(std::string(job));
      const Trial trial(shell, job, target);
      Index faults = 0;
      for (Index call = 1; const auto reply = trial.run_with_fault(call, 0);
           call += is_thorough() ? 1 : 11, ++faults) {
        INFO(reply->err);
        CHECK(reply->status == 1);
        for (const auto& [name, bytes] : files_in(shell / "out"))
          CHECK_MESSAGE((trial.expected.contains(name) && bytes == trial.expected.at(name)), name);
      }
      CHECK(faults >= 1);
      MESSAGE(faults, " faults");
    }
    CHECK(shell
              .command(
                  join_text("('", TINY_ORTHO_PROGRAMS, "/tiny-ortho' predict run data >/dev/full)"))
              .status == 1);

    for (const std::string& job : resumable_jobs())
      CHECK(shell(job + " --out data --resume").status == 1);
    for (const char* clash :
         {"evaluate run data --out run", "evaluate run data --out data",
          "export run --out run/model.safetensors", "sort data --models run --out data",
          "landmarks predict detector cephs --out cephs",
          "predict run data --trace run/metrics.json"})
      CHECK_MESSAGE(shell(clash).status == 1, std::string(clash));
    CHECK((inputs() == before));
  }

  TEST_CASE("Ctrl-C saves part-way, and prints a command that resumes") {
    const FaultShell shell;
    create_directory_symlink(shell.path(), shell / "it's a link");
    for (const std::string& job : resumable_jobs()) {
      CAPTURE(job);
      const Trial trial(shell, job, "\"it's a link/out\"");
      bool has_saved = false;
      // The first call comes before any training.
      for (Index call = 1; !has_saved; call += 6) {
        const auto reply = trial.run_with_fault(call, job.starts_with("train") ? SIGINT : SIGTERM);
        REQUIRE(reply);
        INFO(reply->err);
        CHECK(reply->status == 128 + (job.starts_with("train") ? SIGINT : SIGTERM));
        has_saved = has(reply->err, "Saving after this step");
        const std::vector<std::string> lines = lines_of(reply->err);
        const auto command = std::ranges::find_if(
            lines, [](const std::string& line) { return line.ends_with("--resume"); });
        REQUIRE(command != lines.end());
        CHECK(trial.has_saved_part_way() == has_saved);
        CHECK(shell.command(*command).status == 0);
        trial.check_ending();
      }
    }
  }

  TEST_CASE("Ctrl-C saves though it also ends the reader of the output") {
    const FaultShell shell;
    const Trial trial(shell, resumable_jobs()[0]);
    trial.clear();
    shell.command(join_text(
        "(env --default-signal '", TINY_ORTHO_PROGRAMS,
        "/tiny-ortho' train data --model photo_cnn_facial --weights none --size 24 --epochs "
        "1000000 --patience 0 --out out 2>&1 & echo $! >pid; wait) | ",
        "(until [ -e out/history.csv ]; do sleep 0.05; done; exec <&-; kill -INT $(cat pid))"));
    CHECK(trial.has_saved_part_way());
  }

  TEST_CASE("a stopped job can go on in smaller pieces") {
    const FaultShell shell;
    for (const std::string& job : {resumable_jobs()[0], resumable_jobs()[1], resumable_jobs()[2]}) {
      CAPTURE(job);
      const Trial trial(shell, job);
      for (Index call = 1; !trial.has_saved_part_way(); call += 6)
        REQUIRE(trial.run_with_fault(call, SIGTERM));
      shell.output_of(trial.arguments + " --resume --micro-batch 2");
      CHECK(has(read_file(shell / "out/config.toml"), "micro-batch = \"2\""));
      CHECK(exists(shell / "out/metrics.json"));
    }
  }

  TEST_CASE("a job with changed settings or data is not resumed, and the change is named") {
    for (const std::string& job : resumable_jobs()) {
      CAPTURE(job);
      const FaultShell shell;
      const Trial trial(shell, job);
      const auto has_checkpoint = [&] {
        return has(differences(files_in(shell / "out"), {}), "checkpoint.safetensors");
      };
      trial.clear();
      for (Index call = 20; !has_checkpoint(); call += 6) REQUIRE(trial.run_with_fault(call, 0));
      const Files stopped = files_in(shell / "out");
      CHECK(has(trial.run("", "--resume --seed 5").err, "is now"));
      for (const char* folder : {"data/B", "cephs"}) {
        const fs::path file = folder == std::string("cephs") ? "103.png" : "phantom-6.png";
        Image image = read_image(shell / folder / file);
        for (std::uint8_t& level : image.samples()) level /= 2;
        write_image(shell / folder / file, image);
      }
      const Reply reply = trial.run("", "--resume");
      CHECK(reply.status == 1);
      CHECK_MESSAGE((has(reply.err, "B/phantom-6.png\" was") || has(reply.err, "103.png\" was")),
                    reply.err);
      CHECK(differences(files_in(shell / "out"), stopped) == "");
    }
  }

#ifndef __SANITIZE_ADDRESS__  // which needs terabytes of addresses
  TEST_CASE("a job that cannot fit is refused before it starts, with a size that then does") {
    const FaultShell shell;
    const auto within_two_gigabytes = [&](const std::string& arguments) {
      return shell.command(join_text("ulimit -v 2000000 && '", TINY_ORTHO_PROGRAMS, "/tiny-ortho' ",
                                     arguments, " --threads 2 --out out"));
    };
    const std::string train =
        "train data --model mobilenetv2_100 --weights none --size 448 --epochs 1";
    for (const std::string& job :
         {train, "compare" + train.substr(5) + " --vary batch=2,16",
          std::string("autoaugment data --size 1200"),
          std::string("landmarks train points.csv --weights none --size 2048 --batch 8")}) {
      const Reply reply = within_two_gigabytes(job);
      CHECK(reply.status == 1);
      CHECK_MESSAGE(has(reply.err, "GB of memory, and only"), reply.err);
      CHECK_FALSE(exists(shell / "out/runs"));
      remove_all(shell / "out");
    }
    const std::string refusal = within_two_gigabytes(train).err;
    const std::size_t advice = refusal.find("--micro-batch");
    REQUIRE_MESSAGE(advice != std::string::npos, refusal);
    CHECK_FALSE(exists(shell / "out"));
    const Reply reply =
        within_two_gigabytes(train + " " + refusal.substr(advice, refusal.find(" would") - advice));
    CHECK_MESSAGE(reply.status == 0, reply.err);
  }
#endif
}

}  // namespace faults
