#include "server/app/address.h"

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status_macros.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace tensord {
namespace {

using SocketAddresses = std::vector<rpc::SocketAddress>;

absl::StatusOr<SocketAddresses> ResolveFreeSocket(const std::string& path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
  const absl::Cleanup closer = [probe] { close(probe); };
  const rpc::SocketAddress resolved(reinterpret_cast<sockaddr*>(&address),
                                    sizeof(address));
  if (connect(probe, resolved.address(), resolved.size()) != 0 &&
      errno != EAGAIN) {
    return SocketAddresses{resolved};
  }
  return absl::UnavailableError(std::strerror(EADDRINUSE));
}

absl::StatusOr<SocketAddresses> ResolveFreePort(const std::string& host,
                                                int port) {
  const addrinfo hints = {.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), absl::StrCat(port).c_str(),
                                    &hints, &found)) {
    return absl::InvalidArgumentError(gai_strerror(error));
  }
  const absl::Cleanup freer = [found] { freeaddrinfo(found); };
  SocketAddresses resolved;
  for (const addrinfo* entry = found; entry != nullptr;
       entry = entry->ai_next) {
    const int probe = socket(entry->ai_family, SOCK_STREAM, 0);
    const absl::Cleanup closer = [probe] { close(probe); };
    const int on = 1;
    setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    if (bind(probe, entry->ai_addr, entry->ai_addrlen) != 0 &&
        (errno == EADDRINUSE || errno == EACCES)) {
      return absl::UnavailableError(std::strerror(errno));
    }
    resolved.emplace_back(entry->ai_addr, entry->ai_addrlen);
  }
  return resolved;
}

// Both loopback addresses, whatever /etc/hosts says, as gRPC's clients expect.
// Where IPv6 is off, the Acceptor does without the second.
absl::StatusOr<SocketAddresses> ResolveFreeLoopback(int port) {
  SocketAddresses resolved;
  for (const char* host : {"127.0.0.1", "::1"}) {
    ABSL_ASSIGN_OR_RETURN(const SocketAddresses more,
                          ResolveFreePort(host, port));
    resolved.insert(resolved.end(), more.begin(), more.end());
  }
  return resolved;
}

}  // namespace

absl::StatusOr<Address> Address::Parse(std::string_view text) {
  Address address;
  if (absl::ConsumePrefix(&text, "unix:")) {
    address.path = absl::StripPrefix(text, "//");
    if (address.is_unix() &&
        address.path.size() < sizeof(sockaddr_un::sun_path)) {
      return address;
    }
    return absl::InvalidArgumentError(
        absl::StrCat("a socket's path takes 1 to ",
                     sizeof(sockaddr_un::sun_path) - 1, " bytes"));
  }
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos ||
      !absl::SimpleAtoi(text.substr(colon + 1), &address.port) ||
      address.port < 0 || address.port > 65535) {
    return absl::InvalidArgumentError(
        "not HOST:PORT, with a port from 0 to 65535");
  }
  address.host =
      absl::StripSuffix(absl::StripPrefix(text.substr(0, colon), "["), "]");
  if (address.host.empty()) address.host = "0.0.0.0";
  return address;
}

bool Address::is_local() const {
  return is_unix() || host == "localhost" || host == "::1" ||
         host.starts_with("127.");
}

absl::StatusOr<SocketAddresses> Address::ResolveFree() const {
  if (is_unix()) return ResolveFreeSocket(path);
  if (host == "localhost") return ResolveFreeLoopback(port);
  return ResolveFreePort(host, port);
}

std::string Address::ToString() const {
  if (is_unix()) return "unix:" + path;
  return host.find(':') == std::string::npos
             ? absl::StrCat(host, ":", port)
             : absl::StrCat("[", host, "]:", port);
}

}  // namespace tensord
