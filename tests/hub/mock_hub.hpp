// An HTTP server on the loopback interface, which answers with the raw bytes that a test gives it.
#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "tiny_ortho/core/error.hpp"

class MockHub {
 public:
  MockHub() {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    tiny_ortho::require(bind(listener_, generic, size) == 0 && listen(listener_, 8) == 0 &&
                            getsockname(listener_, generic, &size) == 0,
                        "cannot listen on the loopback interface");
    url_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    server_ = std::thread([this] { serve(); });
  }

  MockHub(const MockHub&) = delete;
  MockHub& operator=(const MockHub&) = delete;
  ~MockHub() {
    stop();
    close(listener_);
  }

  /// Connections are refused from now on.
  void stop() {
    shutdown(listener_, SHUT_RDWR);
    if (server_.joinable()) server_.join();
  }

  const std::string& url() const { return url_; }
  int requests() const { return requests_; }

  void answer(const std::string& path, const std::string& response) {
    const std::lock_guard lock(mutex_);
    responses_[path] = response;
  }

  /// For the next request only. Several of these come in turn.
  void answer_once(const std::string& path, const std::string& response) {
    const std::lock_guard lock(mutex_);
    first_responses_[path].push_back(response);
  }

  /// Every request so far.
  std::string heard() {
    const std::lock_guard lock(mutex_);
    return heard_;
  }

  /// A response that ends with this goes silent there, until the client hangs up.
  static inline const std::string stall = "<stall>";

  static std::string response(const std::string& body, int status = 200,
                              const std::string& headers = "") {
    return tiny_ortho::join_text("HTTP/1.1 ", status, " Mock\r\nConnection: close\r\n", headers,
                                 "Content-Length: ", body.size(), "\r\n\r\n", body);
  }

 private:
  void serve() {
    for (int client = 0; (client = accept(listener_, nullptr, nullptr)) >= 0; close(client)) {
      std::string request;
      std::array<char, 1024> buffer{};
      while (!request.ends_with("\r\n\r\n")) {
        const ssize_t count = read(client, buffer.data(), buffer.size());
        if (count <= 0) break;
        request.append(buffer.data(), count);
      }
      ++requests_;
      const std::size_t start = request.find(' ') + 1;
      const std::string reply =
          reply_to(request, request.substr(start, request.find(' ', start) - start));
      send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
      while (reply.ends_with(stall) && read(client, buffer.data(), buffer.size()) > 0) {
      }
    }
  }

  std::string reply_to(const std::string& request, const std::string& path) {
    const std::lock_guard lock(mutex_);
    heard_ += request;
    if (auto& waiting = first_responses_[path]; !waiting.empty()) {
      std::string first = waiting.front();
      waiting.pop_front();
      return first;
    }
    return responses_.contains(path) ? responses_.at(path) : response("Not found", 404);
  }

  int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  std::string url_;
  std::atomic<int> requests_ = 0;
  std::mutex mutex_;
  std::map<std::string, std::string> responses_;
  std::map<std::string, std::deque<std::string>> first_responses_;
  std::string heard_;
  std::thread server_;
};
