// Downloads models from the Hugging Face hub into a cache. Link `tiny_ortho::hub` for libcurl.
#pragma once

#include <filesystem>
#include <random>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <nlohmann/json.hpp>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/shape.hpp"
#include "tiny_ortho/core/system.hpp"
#include "tiny_ortho/io/download.hpp"
#include "tiny_ortho/io/file.hpp"
#include "tiny_ortho/io/safetensors.hpp"

namespace tiny_ortho::hub {

/// $HF_ENDPOINT, or else the public hub.
inline std::string default_endpoint() {
  const std::string mirror = os::environment("HF_ENDPOINT");
  return mirror.empty() ? "https://huggingface.co" : mirror;
}

/// `hub` in $TINY_ORTHO_CACHE, or else in $XDG_CACHE_HOME/tiny_ortho or ~/.cache/tiny_ortho.
inline std::filesystem::path default_cache() {
  for (const auto& [variable, below] :
       {std::pair("TINY_ORTHO_CACHE", "hub"), std::pair("XDG_CACHE_HOME", "tiny_ortho/hub"),
        std::pair("HOME", ".cache/tiny_ortho/hub")}) {
    const std::filesystem::path folder = os::environment(variable);
    if (!folder.empty()) return folder / below;
  }
  throw Error("hub: there is no home folder for the cache; set TINY_ORTHO_CACHE");
}

/// For an environment variable, as the hub's own client reads it.
inline bool is_switched_on(const char* variable) {
  const std::string value = text::lower_case(os::environment(variable));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

struct Options {
  Progress progress = nullptr;
  std::string endpoint = default_endpoint();
  std::filesystem::path cache = default_cache();
  std::string token = os::environment("HF_TOKEN");  ///< for a private or gated model
  Patience patience{};
  bool offline = is_switched_on("HF_HUB_OFFLINE");  ///< then only the cache serves
};

/// Whether `text` has the form owner/name. No such id can lead out of the cache or the endpoint.
inline bool is_model_id(std::string_view text) {
  const auto is_name = [](std::string_view part) {
    constexpr std::string_view allowed =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    return !part.empty() && !part.starts_with('.') &&
           part.find_first_not_of(allowed) == std::string_view::npos;
  };
  const std::size_t slash = text.find('/');
  return slash != std::string_view::npos && is_name(text.substr(0, slash)) &&
         is_name(text.substr(slash + 1));
}

namespace detail {

// The token, if it would reach the endpoint encrypted or without leaving this machine.
inline std::string token_for(const std::string& host, const std::string& token) {
  constexpr std::string_view local = "http://127.0.0.1:";
  const bool is_local = host.starts_with(local) && text::number<int>(host.substr(local.size()));
  return host.starts_with("https://") || is_local ? text::trimmed(token) : "";
}

// Where a model's files gather until all are whole.
struct StagingFolder {
  std::filesystem::path path;

  ~StagingFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

inline constexpr const char* weights_file = "model.safetensors";

// The weights come last, so that a folder that has them has everything.
inline constexpr const char* model_files[] = {"config.json", "preprocessor_config.json",
                                              weights_file};

inline void download_files(const std::string& id, const Options& options,
                           const std::filesystem::path& folder) {
  const std::string host = options.endpoint.substr(0, options.endpoint.find_last_not_of('/') + 1);
  for (const std::string name : model_files) {
    const std::string url = join_text(host, "/", id, "/resolve/main/", name);
    const bool is_weights = name == weights_file;
    if (!fetch(url, folder / name, token_for(host, options.token),
               is_weights ? options.progress : nullptr, options.patience)) {
      const bool is_optional = name == "preprocessor_config.json";  // timm models have none
      require(is_optional, "cannot download ", id, ": ", host, " has no ", name, " for that id");
      continue;
    }
    // HTTP does not always notice a cut-off body, or a network's sign-in page in its place.
    const MappedFile file = map_file(folder / name);
    if (is_weights) decode_safetensors(file.bytes, file.owner, url);
    require(is_weights || nlohmann::json::accept(file.bytes), "cannot download ", url,
            ": what came is not whole JSON");
  }
}

}  // namespace detail

/// The folder of a model such as "timm/resnet18.a1_in1k", for `Classifier::load` or
/// `models::read_weights`. Once the model is in the cache, this does not touch the network.
inline std::filesystem::path download(const std::string& id, const Options& options = {}) {
  require(is_model_id(id), "hub: '", id, "' is not a model id such as timm/resnet18.a1_in1k");
  std::filesystem::path folder = options.cache / id;
  try {
    if (std::filesystem::exists(folder / detail::weights_file)) return folder;
    require(!options.offline, "cannot download ", id, ": HF_HUB_OFFLINE is set");
    const detail::StagingFolder staging{options.cache /
                                        join_text(".partial-", std::random_device()())};
    detail::download_files(id, options, staging.path);
    std::filesystem::create_directories(folder);
    for (const char* name : detail::model_files) {
      if (!std::filesystem::exists(staging.path / name)) continue;
      std::filesystem::rename(staging.path / name, folder / name);
    }
  } catch (const std::filesystem::filesystem_error& error) {
    throw Error("cannot cache ", id, " in ", folder.string(), ": ", error.code().message());
  }
  return folder;
}

/// Downloads `source` if it has the form of a model id and is no existing path, and otherwise
/// returns it.
inline std::filesystem::path locate(const std::string& source, const Progress& progress = nullptr) {
  std::error_code unreadable;
  if (!is_model_id(source) || std::filesystem::exists(source, unreadable)) return source;
  try {
    return download(source, {.progress = progress});
  } catch (const Error& error) {
    throw Error(source, " is neither a path nor a downloadable hub id: ", error.what());
  }
}

}  // namespace tiny_ortho::hub
