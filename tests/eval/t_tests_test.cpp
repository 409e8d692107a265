#include "tiny_ortho/eval/t_tests.hpp"

#include <doctest/doctest.h>

using namespace tiny_ortho;

TEST_CASE("Student's t has its tabled values") {
  CHECK(eval::critical_t(1) == doctest::Approx(12.7062));
  CHECK(eval::critical_t(9) == doctest::Approx(2.262157));
  CHECK(eval::critical_t(18) == doctest::Approx(2.100922));
  CHECK(eval::two_sided_p(0, 4) == 1);
}

TEST_CASE("the two t-tests, worked by hand") {
  // Each has variance 1 or 4, and the differences 1, 2 and 3 have variance 1.
  CHECK(eval::independent_t_test({1, 2, 3}, {2, 4, 6}).t.value() ==
        doctest::Approx(2 / std::sqrt(5.0 / 3)));
  CHECK(eval::corrected_t_test({1, 2, 3}, {2, 4, 6}).t.value() ==
        doctest::Approx(2 / std::sqrt(1.0 / 3 + 1.0 / 2)));
  CHECK(eval::Spread({1, 2, 3}).corrected_interval().high ==
        doctest::Approx(2 + 4.302653 * std::sqrt(1.0 / 3 + 1.0 / 2)));
  CHECK_FALSE(eval::corrected_t_test({0.1, 0.2, 0.7}, {0.2, 0.3, 0.8}).p);
}
