// The text of config.toml. Its paths are absolute, so that it works from any folder.
#pragma once

#include <filesystem>
#include <string>
#include <system_error>

#include "tiny_ortho/data/run_mark.hpp"
#include "tiny_ortho/train/choices.hpp"
#include "tiny_ortho/train/record.hpp"

namespace tiny_ortho::train {
namespace detail {

inline std::string absolute_if_path(const std::string& name) {
  std::error_code is_no_path;
  const std::string path = std::filesystem::canonical(name, is_no_path).string();
  return is_no_path || name == "none" ? name : path;
}

inline std::string config_heading(const std::string& command) {
  return join_text(data::run_mark, command, " --config config.toml --out NEW_FOLDER\n");
}

}  // namespace detail

/// Of one run, with every setting.
inline std::string config_toml(Settings settings) {
  settings.data = detail::absolute_if_path(settings.data);
  settings.weights = detail::absolute_if_path(settings.weights);
  if (names_a_file(settings.policy)) settings.policy = detail::absolute_if_path(settings.policy);
  return detail::config_heading("tiny-ortho train") + record_settings(settings);
}

/// Of a `command` that makes several runs, with only what the user chose.
inline std::string config_toml(const Choices& choices, const std::string& command) {
  std::string config = detail::config_heading(command);
  for (const auto& [name, value] : choices) {
    const bool is_list = name == "classes" || name == "groups" || name == "ignore" ||
                         name == "policy-search" || name == "operations";
    const bool is_path =
        name == "data" || name == "weights" || (name == "policy" && names_a_file(value));
    config += is_list ? record_line(name, text::split(value, '\n'))
                      : record_line(name, is_path ? detail::absolute_if_path(value) : value);
  }
  return config;
}

}  // namespace tiny_ortho::train
