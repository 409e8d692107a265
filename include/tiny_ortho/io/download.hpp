// One file over HTTP, with retries and its checksum. Link `tiny_ortho::hub`.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include <curl/curl.h>
#include <openssl/sha.h>

#include "tiny_ortho/core/shape.hpp"
#include "tiny_ortho/core/text.hpp"
#include "tiny_ortho/io/file.hpp"

namespace tiny_ortho::hub {

/// Hears how many bytes of the weights have come. `total` is 0 if the server does not say.
/// Throwing from it cancels the download.
using Progress = std::function<void(Index received, Index total)>;

/// How long a download keeps trying.
struct Patience {
  int attempts = 4;
  double first_wait = 1;     ///< in seconds; each later wait is twice as long
  double longest_wait = 60;  ///< a server that asks for more gets no further attempt
  long silence = 30;         ///< the seconds without a byte that end an attempt
};

namespace detail {

// A failure that another attempt may not meet.
struct Setback {
  std::string reason;
  double asked_wait = 0;
};

inline std::string sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : digest) hex += {digits[byte / 16], digits[byte % 16]};
  return hex;
}

// One request and its redirects, whose body goes to a file.
class Attempt {
 public:
  Attempt(const std::string& url, const std::filesystem::path& path, const std::string& token,
          const Progress& progress, long silence)
      : url_(url), path_(path), file_(path), progress_(progress), has_token_(!token.empty()) {
    check(curl_ != nullptr, "libcurl did not start");
    set(CURLOPT_URL, url.c_str());
    set(CURLOPT_USERAGENT, "tiny_ortho");
    set(CURLOPT_NOSIGNAL, 1L);
    // The hub keeps large files on another host. A redirect never drops the encryption.
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_PROTOCOLS_STR, url.starts_with("http://") ? "http,https" : "https");
    // A slow line may take as long as it needs, but a silent one may not.
    set(CURLOPT_CONNECTTIMEOUT, silence);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, silence);
    for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
      const std::string bundle = os::environment(variable);
      if (!bundle.empty()) set(CURLOPT_CAINFO, bundle.c_str());
    }
    if (has_token_) {  // libcurl keeps it from any other host, port or protocol
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, token.c_str());
    }
    set(CURLOPT_WRITEFUNCTION, &Attempt::receive);
    set(CURLOPT_WRITEDATA, this);
  }

  // With no setback, the file is saved, unless the server has no such file.
  std::optional<Setback> run() {
    const CURLcode result = curl_easy_perform(curl_.get());
    if (failure_) std::rethrow_exception(failure_);
    const long answer = status();
    if (answer == 404) return std::nullopt;
    check(answer != 401 && answer != 403, "HTTP status ", answer, "; the id is misspelt, or ",
          has_token_ ? "HF_TOKEN does not open that model" : "the model is not public");
    if (answer == 408 || answer == 429 || answer >= 500)
      return Setback{join_text("HTTP status ", answer), asked_wait()};
    constexpr std::array passing{CURLE_PARTIAL_FILE, CURLE_OPERATION_TIMEDOUT, CURLE_GOT_NOTHING,
                                 CURLE_SEND_ERROR,   CURLE_RECV_ERROR,         CURLE_HTTP2_STREAM};
    if (std::ranges::count(passing, result) > 0) return Setback{curl_easy_strerror(result)};
    check(result == CURLE_OK || answer >= 400, curl_easy_strerror(result));
    check(answer == 200, "HTTP status ", answer);
    file_.commit();

    // The hub gives a large file's SHA-256 as it redirects.
    const std::string promised = text::replaced(header("X-Linked-Etag"), "\"", "");
    if (promised.size() != 64 || text::lower_case(promised) == sha256(map_file(path_).bytes))
      return std::nullopt;
    std::filesystem::remove(path_);
    return Setback{"what came does not have the checksum that the server gave"};
  }

 private:
  void check(bool condition, const auto&... reason) const {
    require(condition, "cannot download ", url_, ": ", reason...);
  }

  template <class Value>
  void set(CURLoption option, Value value) {
    const CURLcode result = curl_easy_setopt(curl_.get(), option, value);
    check(result == CURLE_OK, curl_easy_strerror(result));
  }

  long status() const {
    long code = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  // From the first response that has it.
  std::string header(const char* name) const {
    for (int response = 0;; ++response) {
      curl_header* found = nullptr;
      const CURLHcode result =
          curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, response, &found);
      if (result != CURLHE_MISSING) return result == CURLHE_OK ? found->value : "";
    }
  }

  // By Retry-After, or by the hub's own header, as in RateLimit: "resolvers";r=0;t=55
  double asked_wait() const {
    curl_off_t seconds = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RETRY_AFTER, &seconds);
    if (seconds > 0 || status() != 429) return static_cast<double>(seconds);
    for (const std::string& field : text::split(header("RateLimit"), ';')) {
      if (field.starts_with("t=")) return text::number(field.substr(2)).value_or(0);
    }
    return 0;
  }

  // An exception cannot pass through C code, so it waits in `failure_`.
  static std::size_t receive(char* bytes, std::size_t /*one*/, std::size_t count, void* context) {
    auto& self = *static_cast<Attempt*>(context);
    if (self.status() != 200) return 0;  // an error's page is of no use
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
  std::filesystem::path path_;
  AtomicFile file_;
  const Progress& progress_;
  bool has_token_;
  Index received_ = 0;
  std::exception_ptr failure_;
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

// Saves the file and returns true, or returns false if the server has no such file.
inline bool fetch(const std::string& url, const std::filesystem::path& path,
                  const std::string& token, const Progress& progress, const Patience& patience) {
  double usual_wait = patience.first_wait;
  for (int attempt = 1;; ++attempt, usual_wait *= 2) {
    const auto setback = Attempt(url, path, token, progress, patience.silence).run();
    if (!setback) return exists(path);
    require(setback->asked_wait <= patience.longest_wait, "cannot download ", url, ": ",
            setback->reason, "; the server asks for a pause of ", setback->asked_wait, " seconds");
    require(attempt < patience.attempts, "cannot download ", url, ": ", setback->reason, ", after ",
            attempt, " attempts");
    std::this_thread::sleep_for(
        std::chrono::duration<double>(std::max(usual_wait, setback->asked_wait)));
  }
}

}  // namespace detail
}  // namespace tiny_ortho::hub
