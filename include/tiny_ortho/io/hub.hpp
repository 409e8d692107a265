// Downloads models from the Hugging Face hub into a cache. Link `tiny_ortho::hub` for libcurl.
#pragma once

#include <algorithm>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <curl/curl.h>
#include <nlohmann/json.hpp>

#include "tiny_ortho/core/error.hpp"
#include "tiny_ortho/core/shape.hpp"
#include "tiny_ortho/core/system.hpp"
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

/// Hears how many bytes of the weights have come. `total` is 0 if the server does not say.
/// Throwing from it cancels the download.
using Progress = std::function<void(Index received, Index total)>;

struct Options {
  Progress progress = nullptr;
  std::string endpoint = default_endpoint();
  std::filesystem::path cache = default_cache();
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

// One request, whose body goes to a file.
class Download {
 public:
  Download(std::string url, const std::filesystem::path& path, Progress progress)
      : url_(std::move(url)), file_(path), progress_(std::move(progress)) {
    require(curl_ != nullptr, "cannot download ", url_, ": libcurl did not start");
    set(CURLOPT_URL, url_.c_str());
    set(CURLOPT_USERAGENT, "tiny_ortho");
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_NOSIGNAL, 1L);
    // The hub keeps large files on another host. A redirect never drops the encryption.
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_PROTOCOLS_STR, url_.starts_with("http://") ? "http,https" : "https");
    // A slow line may take as long as it needs, but a silent one may not.
    set(CURLOPT_CONNECTTIMEOUT, 30L);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, 120L);
    for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
      const std::string bundle = os::environment(variable);
      if (!bundle.empty()) set(CURLOPT_CAINFO, bundle.c_str());
    }
    set(CURLOPT_WRITEFUNCTION, &Download::receive);
    set(CURLOPT_WRITEDATA, this);
  }

  /// Saves the file and returns true, or returns false if the server has no such file.
  bool run() {
    const CURLcode result = curl_easy_perform(curl_.get());
    if (failure_) std::rethrow_exception(failure_);
    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    if (status == 404) return false;
    require(status != 401 && status != 403, "cannot download ", url_, ": HTTP status ", status,
            "; the id is misspelt, or the model is not public");
    require(result == CURLE_OK || result == CURLE_HTTP_RETURNED_ERROR, "cannot download ", url_,
            ": ", curl_easy_strerror(result));
    require(status == 200, "cannot download ", url_, ": HTTP status ", status);
    file_.commit();
    return true;
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    const CURLcode result = curl_easy_setopt(curl_.get(), option, value);
    require(result == CURLE_OK, "cannot download ", url_, ": ", curl_easy_strerror(result));
  }

  // An exception cannot pass through C code, so it waits in `failure_`.
  static std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t count, void* context) {
    auto& self = *static_cast<Download*>(context);
    try {
      self.file_.write({bytes, count});
      self.received_ += static_cast<Index>(count);
      curl_off_t total = 0;
      curl_easy_getinfo(self.curl_.get(), CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &total);
      if (self.progress_) self.progress_(self.received_, std::max<Index>(total, 0));
      return count;
    } catch (...) {
      self.failure_ = std::current_exception();
      return 0;
    }
  }

  std::string url_;
  AtomicFile file_;
  Progress progress_;
  Index received_ = 0;
  std::exception_ptr failure_;
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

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
    if (!Download(url, folder / name, is_weights ? options.progress : nullptr).run()) {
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
