#include "tiny_ortho/io/hub.hpp"

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "mock_hub.hpp"
#include "scratch_folder.hpp"

using namespace tiny_ortho;
using doctest::Contains;

namespace {

// Sets an environment variable until the end of a block. Empty counts as not set.
// NOLINTBEGIN(concurrency-mt-unsafe): the mock's thread never reads the environment
class Variable {
 public:
  Variable(const char* name, const std::string& value)
      : name_(name), previous_(os::environment(name)) {
    setenv(name, value.c_str(), 1);
  }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;
  ~Variable() { setenv(name_, previous_.c_str(), 1); }

 private:
  const char* name_;
  std::string previous_;
};
// NOLINTEND(concurrency-mt-unsafe)

// A hub with one model, and an empty cache.
struct OneModel {
  ScratchFolder scratch;
  MockHub server;
  Variable no_proxy{"no_proxy", "127.0.0.1"};
  Variable endpoint{"HF_ENDPOINT", server.url() + "/"};
  Variable cache{"TINY_ORTHO_CACHE", scratch.path()};
  Variable no_token{"HF_TOKEN", ""};
  Variable online{"HF_HUB_OFFLINE", ""};
  hub::Options hasty{.patience = {.first_wait = 0, .silence = 1}};
  std::string id = "owner/net.v1";
  std::string config = R"({"architecture": "net"})";
  std::string weights;

  OneModel() {
    write_safetensors(scratch / "weights", {{"x", Tensor::from(std::vector<float>(50000, 1))}});
    weights = read_file(scratch / "weights");
    serve_whole_files();
  }

  void serve(const std::string& name, const std::string& response) {
    server.answer("/" + id + "/resolve/main/" + name, response);
  }

  void serve_once(const std::string& name, const std::string& response) {
    server.answer_once("/" + id + "/resolve/main/" + name, response);
  }

  void serve_whole_files() {
    serve("config.json", MockHub::response(config));
    serve("model.safetensors", MockHub::response(weights));
  }

  bool nothing_is_cached() const { return std::filesystem::is_empty(scratch / "hub"); }
};

}  // namespace

TEST_CASE_FIXTURE(OneModel, "a model is downloaded once, with progress, and then works offline") {
  std::vector<Index> received;
  const auto folder = hub::locate(id, [&](Index bytes, Index total) {
    received.push_back(bytes);
    CHECK(total == std::ssize(weights));
  });
  CHECK(folder == scratch / "hub" / id);
  CHECK(read_file(folder / "config.json") == config);
  CHECK(read_file(folder / "model.safetensors") == weights);
  CHECK_FALSE(std::filesystem::exists(folder / "preprocessor_config.json"));
  REQUIRE(received.size() > 1);
  CHECK(std::ranges::is_sorted(received));
  CHECK(received.back() == std::ssize(weights));

  server.stop();
  CHECK(hub::download(id) == folder);
}

TEST_CASE_FIXTURE(OneModel, "redirects are followed, and a preprocessor config comes too") {
  MockHub storage;
  storage.answer("/blob", MockHub::response(weights));
  serve("model.safetensors",
        MockHub::response("Found", 302, "Location: " + storage.url() + "/blob\r\n"));
  serve("preprocessor_config.json", MockHub::response("{}"));
  const auto folder = hub::download(id);
  CHECK(read_file(folder / "model.safetensors") == weights);
  CHECK(read_file(folder / "preprocessor_config.json") == "{}");
}

TEST_CASE_FIXTURE(OneModel, "a failed download never counts as cached") {
  const std::string with_no_length = "HTTP/1.0 200 OK\r\n\r\n";
  const auto redirect_to = [](const std::string& place) {
    return MockHub::response("", 302, "Location: " + place + "\r\n");
  };
  struct Fault {
    std::string file, response;
    const char* message;
  };
  const Fault faults[] = {
      {"model.safetensors", MockHub::response(weights).substr(0, 9000), "cannot download"},
      {"model.safetensors", with_no_length + weights.substr(0, 9000), "cut off"},
      {"model.safetensors", MockHub::response("<html>Sign in</html>"), "not a safetensors file"},
      {"model.safetensors", MockHub::response("", 404), "has no model.safetensors"},
      {"model.safetensors", MockHub::response("", 500), "HTTP status 500"},
      {"model.safetensors", redirect_to("model.safetensors"), "redirects"},
      {"model.safetensors", redirect_to("file://" + (scratch / "weights").string()), "protocol"},
      {"config.json", with_no_length + config.substr(0, 9), "not whole JSON"},
      {"config.json", MockHub::response("", 401), "not public"},
      {"config.json", MockHub::response("", 404), "has no config.json"}};
  for (const Fault& fault : faults) {
    serve(fault.file, fault.response);
    CHECK_THROWS_WITH_AS(hub::download(id, hasty), Contains(fault.message), Error);
    CHECK(nothing_is_cached());
    serve_whole_files();
  }
  CHECK(read_file(hub::download(id) / "model.safetensors") == weights);
}

TEST_CASE_FIXTURE(OneModel, "an optional file may be absent, but may not fail") {
  serve("preprocessor_config.json", MockHub::response("", 429));
  CHECK_THROWS_WITH_AS(hub::download(id, hasty), Contains("HTTP status 429"), Error);
}

TEST_CASE_FIXTURE(OneModel, "a passing fault is tried again") {
  serve_once("config.json", MockHub::response("Slow down", 429));
  serve_once("config.json", "");
  serve_once("model.safetensors", MockHub::response("Oops", 500));
  serve_once("model.safetensors", MockHub::response(weights).substr(0, 9000));
  serve_once("model.safetensors", MockHub::response(weights).substr(0, 20) + MockHub::stall);
  const auto folder = hub::download(id, hasty);
  CHECK(read_file(folder / "config.json") == config);
  CHECK(read_file(folder / "model.safetensors") == weights);
  CHECK(server.requests() == 3 + 1 + 4);
}

TEST_CASE_FIXTURE(OneModel, "attempts are counted, and a lasting fault gets only one") {
  struct Fault {
    std::string response;
    const char* message;
    int requests;
  };
  const Fault faults[] = {
      {MockHub::response("", 503), "HTTP status 503, after 4 attempts", 4},
      {MockHub::response("", 429, "Retry-After: 90\r\n"), "a pause of 90 seconds", 1},
      {MockHub::response("", 429, "RateLimit: \"resolvers\";r=0;t=255\r\n"), "a pause of 255", 1},
      {MockHub::response("Gone", 410), "HTTP status 410", 1},
      {MockHub::response("", 404), "has no config.json", 1}};
  for (const Fault& fault : faults) {
    serve("config.json", fault.response);
    const int before = server.requests();
    CHECK_THROWS_WITH_AS(hub::download(id, hasty), Contains(fault.message), Error);
    CHECK(server.requests() - before == fault.requests);
  }
}

TEST_CASE_FIXTURE(OneModel, "weights must have the checksum that the hub gives") {
  CHECK(hub::detail::sha256("abc") ==
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  MockHub storage;
  serve("model.safetensors",
        MockHub::response("", 302,
                          join_text("Location: ", storage.url(), "/blob\r\nx-linked-etag: \"",
                                    hub::detail::sha256(weights), "\"\r\n")));
  std::string damaged = weights;
  damaged.back() ^= 1;
  storage.answer("/blob", MockHub::response(damaged));
  CHECK_THROWS_WITH_AS(hub::download(id, hasty), Contains("checksum"), Error);
  CHECK(nothing_is_cached());

  storage.answer_once("/blob", MockHub::response(damaged));
  storage.answer("/blob", MockHub::response(weights));
  CHECK(read_file(hub::download(id, hasty) / "model.safetensors") == weights);
}

TEST_CASE_FIXTURE(OneModel, "a token goes to the hub, and nowhere that it redirects to") {
  const Variable token("HF_TOKEN", "made-up\n");
  MockHub storage;
  storage.answer("/blob", MockHub::response(weights));
  serve("model.safetensors",
        MockHub::response("", 302, "Location: " + storage.url() + "/blob\r\n"));
  hub::download(id);
  CHECK(server.heard().find("Authorization: Bearer made-up\r\n") != std::string::npos);
  CHECK(storage.requests() == 1);
  CHECK(storage.heard().find("made-up") == std::string::npos);

  CHECK(hub::detail::token_for("https://mirror.test", "x") == "x");
  for (const char* plain : {"http://mirror.test", "http://127.0.0.1:1@mirror.test"})
    CHECK(hub::detail::token_for(plain, "x").empty());
}

TEST_CASE_FIXTURE(OneModel, "with no network and no cached copy, the error names the address") {
  server.stop();
  CHECK_THROWS_WITH_AS(hub::download(id), Contains(server.url().c_str()), Error);
  CHECK(nothing_is_cached());
}

TEST_CASE_FIXTURE(OneModel, "throwing from the progress callback cancels a download") {
  const auto cancel = [](Index, Index) { throw Error("cancelled"); };
  CHECK_THROWS_WITH_AS(hub::download(id, {.progress = cancel}), "cancelled", Error);
  CHECK(nothing_is_cached());
}

TEST_CASE_FIXTURE(OneModel, "an id cannot lead out of the cache, and a path is not sent anywhere") {
  for (const char* text : {"../net", "owner/..", "/net", "owner/", "net", "a/b/c", "a/b?c", "a/%2e",
                           "a\\..\\b/c", ""}) {
    CHECK_THROWS_WITH_AS(hub::download(text), Contains("is not a model id"), Error);
    CHECK(hub::locate(text) == text);
  }
  CHECK(server.requests() == 0);
}

TEST_CASE_FIXTURE(OneModel, "offline, only the cache serves") {
  const Variable offline("HF_HUB_OFFLINE", "1");
  CHECK_THROWS_WITH(hub::download(id), Contains("HF_HUB_OFFLINE is set"));
  CHECK(server.requests() == 0);
  const std::filesystem::path folder = hub::download(id, hasty);
  CHECK(hub::download(id) == folder);
}

TEST_CASE_FIXTURE(OneModel, "only a whole path that exists wins over an id") {
  const auto home = std::filesystem::current_path();
  std::filesystem::create_directories(scratch / "owner/mine");
  std::filesystem::current_path(scratch.path());
  CHECK(hub::locate("owner/mine") == "owner/mine");
  CHECK(server.requests() == 0);
  CHECK(hub::locate(id) == scratch / "hub" / id);
  CHECK_THROWS_WITH_AS(hub::locate("owner/misspelt"),
                       Contains("owner/misspelt is neither a path nor a downloadable hub id"),
                       Error);
  std::filesystem::current_path(home);
}

TEST_CASE("the cache follows the environment") {
  const Variable own("TINY_ORTHO_CACHE", "");
  const Variable no_xdg("XDG_CACHE_HOME", "");
  const Variable home("HOME", "/home/someone");
  CHECK(hub::default_cache() == "/home/someone/.cache/tiny_ortho/hub");
  const Variable xdg("XDG_CACHE_HOME", "/cache");
  CHECK(hub::default_cache() == "/cache/tiny_ortho/hub");
}
