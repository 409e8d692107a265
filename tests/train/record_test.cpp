#include "tiny_ortho/train/record.hpp"

#include <doctest/doctest.h>

#include <limits>
#include <type_traits>

#include "tiny_ortho/models/resnet.hpp"
#include "tiny_ortho/train/settings.hpp"

using namespace tiny_ortho;

TEST_CASE("any text survives as one TOML string") {
  CHECK(train::toml_string("my scans/é") == "\"my scans/é\"");
  CHECK(train::toml_string("a\"b\n") == R"("a\u0022b\u000A")");
  for (const std::string text : {"#1, [x] = 'y'", R"(C:\u0041\)", "caf\xE9"}) {
    CHECK(train::unescape(train::toml_string(text)) == '"' + text + '"');
  }
}

TEST_CASE("first_change names what came, went or changed, and passes over comments") {
  CHECK(train::first_change("# a = 1\nlr = 1\nseed = 0\n", "seed = 0\nlr = 1").empty());
  CHECK(train::first_change("lr = 1\n", "lr = 2\n") == "lr was 1, and is now 2");
  CHECK(train::first_change("lr = 1\n", "") == "lr was 1, and is now absent");
  CHECK(train::first_change("a = 1\n", "a = 2\nb = 3\n") == "b was absent, and is now 3");
}

TEST_CASE("a size is one number, or a width and a height") {
  CHECK(to_string(train::parse_size("96")) == "96x96");
  CHECK(to_string(train::parse_size("75x110")) == "75x110");
  for (const char* text : {"", "x", "0", "-4", "64x", "x64", "64x64x3", "64px", "99999x99999"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(train::parse_size(text), Error);
  }
}

TEST_CASE("no setting may be infinite or NaN") {
  train::Settings settings = train::default_settings(models::resnet18);
  settings.data = "radiographs";
  for_each_setting(
      settings, [&]<class Value>(const std::string& name, Value& value, const char* /*meaning*/) {
        if constexpr (std::is_floating_point_v<Value>) {
          CAPTURE(name);
          using Limits = std::numeric_limits<Value>;
          const Value good = value;
          for (const Value bad : {Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()}) {
            value = bad;
            CHECK_THROWS_AS(settings.check(), Error);
          }
          value = good;
        }
      });
  CHECK_NOTHROW(settings.check());
}

TEST_CASE("the default patience can end a run of the default length") {
  const train::FitOptions options = train::default_settings(models::resnet18).training;
  CHECK(1 + options.patience < options.epochs);
}

TEST_CASE("another optimiser does not inherit AdamW's rate and decay") {
  const train::FitOptions own = train::default_settings(models::resnet18, "adamw").training;
  const train::FitOptions sgd = train::default_settings(models::resnet18, "sgd").training;
  CHECK(own.weight_decay == models::resnet18.training.weight_decay);
  CHECK(sgd.optimizer == "sgd");
  CHECK(sgd.lr == 10 * own.lr);
  CHECK(sgd.weight_decay == 1e-4);
}

TEST_CASE("the best epoch is the earliest with the best validation figure") {
  train::History history;
  history.epochs = {{1, 0, {0.1, 1}, {0.9, 0.5}},
                    {2, 0, {}, {0.4, 0.6}},
                    {3, 0, {}, {0.6, 0.7}},
                    {4, 0, {}, {0.5, 0.7}},
                    {5, 0, {}, {0.4, 0.6}}};
  CHECK(history.best().number == 2);
  CHECK(history.epochs_since_best() == 3);
  history.criterion = train::Criterion::accuracy;
  CHECK(history.best().number == 4);
}
