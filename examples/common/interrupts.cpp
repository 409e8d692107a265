#include "interrupts.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <string_view>

#include "ranks.hpp"
#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/train/stop.hpp"

namespace cli {
namespace {

using namespace tiny_ortho;
using Clock = std::chrono::steady_clock;

// A handler may not allocate, so this is made beforehand. It is never freed, since a signal may
// come while the program ends.
const std::string* advice = nullptr;
std::atomic<int> first_signal = 0;
std::atomic<Clock::time_point> first_came;

std::string quoted_for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("+,-./:=@_").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  return join_text("'", text::replaced(word, "'", "'\\''"), "'");
}

void say(std::string_view words) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, words.data(), words.size());
}

void on_signal(int signal) {
  // Ctrl-C also ends a `tee` that reads our output.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  if (first_signal.exchange(signal) == 0) {
    first_came = Clock::now();
    if (train::request_stop()) return say("\nSaving after this step; Ctrl-C again stops at once\n");
  } else if (Clock::now() - first_came.load() < std::chrono::milliseconds(200)) {
    return;  // `timeout` and others send one request twice: to the process, and to its group
  }
  say("\n");
  say(*advice);
  say("\n");
  end_as_interrupted();
}

}  // namespace

void save_when_interrupted(const std::vector<std::string>& arguments) {
  std::vector<std::string> words;
  for (const std::string& argument : arguments) words.push_back(quoted_for_shell(argument));
  if (std::ranges::count(words, "--resume") == 0)
    words.insert(std::ranges::find(words, "--"), "--resume");
  advice = new std::string(join_text("Stopped. To go on from the last checkpoint",
                                     team().size() > 1 ? ", launch this as before" : "", ":\n  ",
                                     text::listed(words, " ")));
  for (const int signal : {SIGINT, SIGTERM}) {
    // A shell's background jobs ignore Ctrl-C, and must keep doing so.
    if (std::signal(signal, on_signal) == SIG_IGN) static_cast<void>(std::signal(signal, SIG_IGN));
  }
}

const std::string& how_to_resume() { return *advice; }

void end_as_interrupted() {
  static_cast<void>(std::signal(first_signal, SIG_DFL));
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);  // a handler runs with its signal blocked
  static_cast<void>(std::raise(first_signal));
  _exit(128 + first_signal);  // a container's first process outlives its own signals
}

}  // namespace cli
