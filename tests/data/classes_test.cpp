#include "tiny_ortho/data/classes.hpp"

#include <doctest/doctest.h>

using namespace tiny_ortho;
using Names = std::vector<std::string>;

TEST_CASE("numbers, Roman numerals and stage letters show an order") {
  for (const Names& expected : std::vector<Names>{{"0", "2", "10"},
                                                  {"-2", "0.25", "0.5", "1"},
                                                  {"CS1", "CS2", "cs3"},
                                                  {"grade 1", "grade 10", "grade 11"},
                                                  {"0Normal", "1Doubtful", "2 Mild"},
                                                  {"A", "B", "c", "D", "E"},
                                                  {"stage_A", "stage_C"},
                                                  {"I", "IV", "V", "IX", "X"},
                                                  {"Class I", "Class II", "Class III"}}) {
    CAPTURE(expected.front());
    const data::Classes classes = data::order_classes({expected.rbegin(), expected.rend()});
    CHECK(classes.names == expected);
    CHECK(classes.ordered);
  }
}

TEST_CASE("other names sort naturally, and are not ordered") {
  for (const Names& expected : std::vector<Names>{{"mild", "Moderate", "severe"},
                                                  {"F", "L", "R"},
                                                  {"left2", "left10", "right1"},
                                                  {"1", "2", "other"},
                                                  {"1a", "1b", "2"},
                                                  {"front", "frontal"}}) {
    CAPTURE(expected.front());
    const data::Classes classes = data::order_classes({expected.rbegin(), expected.rend()});
    CHECK(classes.names == expected);
    CHECK_FALSE(classes.ordered);
  }
}

TEST_CASE("a given order must name each class once") {
  const Names found = {"post", "pre", "spurt"};
  const data::Classes classes = data::order_classes(found, {"pre", "spurt", "post"});
  CHECK(classes.names == Names{"pre", "spurt", "post"});
  CHECK(classes.ordered);
  CHECK_THROWS_WITH(data::order_classes(found, {"pre", "post"}),
                    "classes: the order given is pre, post, but the data has post, pre, spurt");
  CHECK_THROWS_AS(data::order_classes(found, {"pre", "pre", "post"}), Error);
}
