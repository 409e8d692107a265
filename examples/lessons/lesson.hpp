// What the lessons share: showing a value, comparing two, and checking the exercise.
#pragma once

#include <exception>
#include <functional>
#include <iostream>
#include <string>

#include "tiny_ortho/tiny_ortho.hpp"

using namespace tiny_ortho;

template <class Value>
void show(const std::string& what, const Value& value) {
  const std::string shown = join_text(value);
  std::cout << what << (shown.find('\n') == std::string::npos ? ": " : ":\n") << shown << '\n';
}

inline void show(const std::string& what, double value) { show(what, text::fixed(value, 4)); }

inline void require_close(const Tensor& actual, const Tensor& expected, double tolerance = 1e-4) {
  require(actual.shape() == expected.shape(), "expected the shape ", expected.shape(), ", got ",
          actual.shape());
  const double difference = max(abs(actual - expected)).item();
  require(difference <= tolerance, "the values are up to ", difference, " from the right ones");
}

/// The share of the rows of `logits` whose greatest is at their label.
inline double accuracy(const Tensor& logits, const Tensor& labels) {
  return mean(equal(argmax(logits), labels)).item();
}

/// Runs a lesson, which may have been changed, and shows any error in place of crashing.
inline int run_lesson(int (*lesson)()) try {
  return lesson();
} catch (const std::exception& error) {
  std::cout << "The lesson stopped: " << error.what() << '\n';
  return 2;
}

/// Runs a check that throws until the exercise is solved, and gives the program's exit status.
inline int exercise(const char* file, const std::function<void()>& check) try {
  std::cout << "\nThe exercise is in examples/lessons/exercises/" << file << '\n';
  check();
  std::cout << "Solved.\n";
  return 0;
} catch (const std::exception& error) {
  std::cout << "Not solved yet: " << error.what() << '\n';
  return 1;
}
