// Runs the programs as a user would.
#pragma once

#include <doctest/doctest.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "phantom_folders.hpp"
#include "scratch_folder.hpp"
#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/io/file.hpp"

using namespace tiny_ortho;
using nlohmann::json;

struct Reply {
  int status;
  std::string out;
  std::string err;
};

// A working folder with images in `data`.
struct Shell : ScratchFolder {
  Shell() { write_phantom_folders(path() / "data"); }

  Reply operator()(const std::string& arguments, const std::string& program = "tiny-ortho") const {
    return command(join_text("'", TINY_ORTHO_PROGRAMS, "/", program, "' ", arguments));
  }

  Reply command(const std::string& line) const {
    const std::string whole = join_text("cd '", path().string(), "' && ", line, " >.out 2>.err");
    // NOLINTNEXTLINE(cert-env33-c,concurrency-mt-unsafe): a shell is how users run it
    const int status = std::system(whole.c_str());
    return {WEXITSTATUS(status), read_file(path() / ".out"), read_file(path() / ".err")};
  }

  // Its standard output, if it succeeds.
  std::string output_of(const std::string& arguments,
                        const std::string& program = "tiny-ortho") const {
    const Reply reply = (*this)(arguments, program);
    REQUIRE_MESSAGE(reply.status == 0, arguments, " -> ", reply.err);
    return reply.out;
  }

  json json_in(const std::string& file) const { return json::parse(read_file(path() / file)); }

  void expect_refusal(const std::string& arguments, int status, const std::string& cause) const {
    const Reply reply = (*this)(arguments);
    INFO(arguments, " -> ", reply.err);
    CHECK(reply.status == status);
    CHECK(reply.out.empty());
    CHECK(reply.err.find(cause) != std::string::npos);
    CHECK(std::ranges::count(reply.err, '\n') == 1);
  }
};

inline std::vector<std::string> lines_of(const std::string& output) {
  std::vector<std::string> lines = text::split(output, '\n');
  lines.pop_back();
  return lines;
}

inline bool has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

inline const std::string small_model =
    "--model photo_cnn_facial --weights none --size 24 --epochs 2 --optimizer sgd";

inline std::string quick_training(const std::string& rest) {
  return "train --model vit_tiny_patch16_224 --weights none --size 32 --epochs 1 --optimizer sgd " +
         rest;
}
