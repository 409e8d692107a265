// A progress bar on standard error.
#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <string>

namespace cli {

inline std::string duration_text(double seconds) {
  const long whole = std::lround(seconds);
  if (whole < 60) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

/// Before a line that may interrupt a bar.
inline const char* line_start() { return isatty(STDERR_FILENO) != 0 ? "\r\033[K" : ""; }

/// Hours of training must not fail because nobody reads the progress, so errors are ignored.
inline void print_progress(const std::string& text) {
  static_cast<void>(std::fputs(text.c_str(), stderr));
}

/// On a terminal, it redraws one line. In a log, it adds a line every half minute.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  /// A `total` of 0 is unknown. Reaching the total clears the bar.
  void show(const std::string& label, std::int64_t done, std::int64_t total) {
    const Clock::time_point now = Clock::now();
    if (first_done_ < 0) {
      first_done_ = done;
      started_ = shown_ = now;
    }
    if (done > first_done_) {
      seconds_left_ = Seconds(now - started_).count() * static_cast<double>(total - done) /
                      static_cast<double>(done - first_done_);
    }
    if (done == total) {
      restart();
    } else if (now - shown_ >= Seconds(is_terminal_ ? 0.1 : 30)) {
      shown_ = now;
      draw(total > 0 ? fmt::format("{} {}, {} left", label, bar(done, total), time_left()) : label);
    }
  }

  /// At the pace so far.
  std::string time_left() const { return duration_text(seconds_left_); }

  /// For another job.
  void restart() {
    clear();
    first_done_ = -1;
  }

  /// Makes way for other text.
  void clear() {
    if (is_drawn_) print_progress("\r\033[K");
    is_drawn_ = false;
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  static std::string bar(std::int64_t done, std::int64_t total) {
    const std::int64_t percent = std::clamp<std::int64_t>(100 * done / total, 0, 100);
    return fmt::format("[{:<20}] {}%", std::string(percent / 5, '#'), percent);
  }

  void draw(const std::string& line) {
    print_progress(is_terminal_ ? "\r" + line + "\033[K" : line + "\n");
    is_drawn_ = is_terminal_;
  }

  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  bool is_drawn_ = false;
  std::int64_t first_done_ = -1;  // a resumed job starts part-way
  double seconds_left_ = 0;
  Clock::time_point started_;
  Clock::time_point shown_;
};

}  // namespace cli
