// The commands under mpirun.
#ifdef TINY_ORTHO_MPIEXEC

#include "shell.hpp"
#include "tensor_checks.hpp"
#include "tiny_ortho/io/safetensors.hpp"

namespace {

// Each rank runs `prologue` in its shell first. Open MPI leaks a little on purpose.
Reply on_ranks(const Shell& shell, int ranks, const std::string& arguments,
               const std::string& prologue = "") {
  write_file(shell / "rank.sh", join_text(prologue, "\nexec '", TINY_ORTHO_PROGRAMS,
                                          "/tiny-ortho' ", arguments, "\n"));
  return shell.command(join_text(
      "TINY_ORTHO_RANK_TIMEOUT=5 ASAN_OPTIONS=detect_leaks=0 timeout 300 ", TINY_ORTHO_MPIEXEC,
      " --allow-run-as-root --oversubscribe -n ", ranks, " sh rank.sh"));
}

double largest_difference(const Shell& shell, const std::string& first, const std::string& second) {
  const StateDict others = read_safetensors(shell / second / "model.safetensors").tensors;
  double largest = 0;
  for (const auto& [name, weights] : read_safetensors(shell / first / "model.safetensors").tensors)
    largest = std::max(largest, max(abs(weights - others.at(name))).item());
  return largest;
}

}  // namespace

TEST_CASE("ranks train one process's weights, with uneven batches, class weights and dropout") {
  const Shell shell;
  write_phantom_folders(shell / "more", 1);
  for (const char* extra :
       {"A/phantom-0.png", "A/phantom-5.png", "A/phantom-10.png", "B/phantom-1.png"})
    std::filesystem::rename(shell / "more" / extra, shell / "data" / join_text(extra, ".png"));
  for (const auto& [model, ranks] : {std::pair("vit_mini_patch8_48", 2), {"photo_cnn_facial", 3}}) {
    const std::string train =
        join_text("train data --model ", model,
                  " --weights none --size 32 --epochs 3 --batch 11 --optimizer sgd --lr 0.02 "
                  "--balance weights --clip 1 --out ",
                  model);
    shell.output_of(train + "_alone");
    const Reply reply = on_ranks(shell, ranks, train + (ranks == 2 ? " --micro-batch 2" : ""));
    REQUIRE_MESSAGE(reply.status == 0, reply.err);
    CHECK(std::ranges::count(lines_of(reply.out), lines_of(reply.out).back()) == 1);
    CHECK(largest_difference(shell, model, join_text(model, "_alone")) < 1e-5);
  }
}

TEST_CASE("ranks share out trials and folds, with one process's results") {
  const Shell shell;
  const std::string common =
      " data " + small_model + " --vary lr=1e-2,1e30,1e-3,3e-3 --threads 1 --out ";
  for (const auto& [command, file] : {std::pair("tune --scheduler none", "/trials.csv"),
                                      {"cross-validate --folds 3", "/metrics.json"},
                                      {"compare", "/metrics.json"}}) {
    const std::string folder = text::slug(command);
    shell.output_of(join_text(command, common, folder, "_alone"));
    const Reply reply = on_ranks(shell, 2, join_text(command, common, folder));
    REQUIRE_MESSAGE(reply.status == 0, reply.err);
    CHECK(read_file(shell / (folder + file)) == read_file(shell / (folder + "_alone" + file)));
  }
}

TEST_CASE("a SIGTERM to one rank makes all stop at one step, which is saved") {
  const Shell shell;
  const Reply reply = on_ranks(shell, 2,
                               "train data --model photo_cnn_facial --weights none --size 24 "
                               "--epochs 1000000 --patience 0 --out run",
                               "[ $OMPI_COMM_WORLD_RANK = 1 ] && (until [ -e run/history.csv ]; do "
                               "sleep 0.1; done; kill $$) &");
  CHECK_MESSAGE(has(reply.err, "launch this as before"), reply.err);
  CHECK(read_safetensors(shell / "run/checkpoint.safetensors").tensors.contains("step"));
}

TEST_CASE("a rank that dies or freezes ends the job with a message, and so does an error") {
  const Shell shell;
  for (const auto& [signal, message] :
       {std::pair("KILL", "rank 1"), {"STOP", "rank 1 has been silent"}}) {
    const Reply reply =
        on_ranks(shell, 2,
                 join_text("train data --model photo_cnn_facial --weights none --size 24 --epochs "
                           "1000000 --patience 0 --out ",
                           signal),
                 join_text("[ $OMPI_COMM_WORLD_RANK = 1 ] && (until [ -e ", signal,
                           "/history.csv ]; do sleep 0.1; done; kill -", signal, " $$) &"));
    CHECK(reply.status != 0);
    CHECK(reply.status != 124);  // the timeout
    CHECK_MESSAGE(has(reply.err, message), reply.err);
  }
  const Reply reply = on_ranks(shell, 2, "train data " + small_model + " --batch 3 --out small");
  CHECK(reply.status == 1);
  CHECK(has(reply.err, "each of 2 ranks needs 2 samples"));
}

#endif
