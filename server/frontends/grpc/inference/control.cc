#include "server/frontends/grpc/inference/control.h"

#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "inference/inference.pb.h"
#include "server/frontends/grpc/inference/codec.h"
#include "server/frontends/protocol/control.h"

namespace tensord::rpc::oip {
namespace {

// Unloading has the same two messages under other names.
using ControlRequest = inference::RepositoryModelLoadRequest;
using ControlResponse = inference::RepositoryModelLoadResponse;

absl::StatusOr<std::string> NameIn(const Message& message, bool allowed) {
  ABSL_RETURN_IF_ERROR(protocol::CheckControl(allowed));
  ControlRequest request;
  ABSL_RETURN_IF_ERROR(Parse(message, request));
  for (const auto& [key, value] : request.parameters()) {
    ABSL_RETURN_IF_ERROR(protocol::CheckControlParameter(key));
  }
  return request.model_name().empty() ? request.repository_name()
                                      : request.model_name();
}

Method Control(Repository& repository,
               void (Repository::*command)(std::string, Repository::Done),
               bool allowed) {
  return {[&repository, command, allowed](const Message& message,
                                          Exchange exchange) {
    const absl::StatusOr<std::string> name = NameIn(message, allowed);
    if (!name.ok()) return exchange.Fail(name.status());
    (repository.*command)(*name, [name = *name, exchange = std::move(exchange)](
                                     absl::Status status) mutable {
      if (!status.ok()) return exchange.Fail(std::move(status));
      ControlResponse response;
      response.set_model_name(name);
      response.set_isloaded(true);
      exchange.Reply(wire::Writer(response));
    });
  }};
}

}  // namespace

void AddControlMethods(Repository& repository, bool allowed, Methods& methods) {
  methods[absl::StrCat(kService, "RepositoryModelLoad")] =
      Control(repository, &Repository::Load, allowed);
  methods[absl::StrCat(kService, "RepositoryModelUnload")] =
      Control(repository, &Repository::Unload, allowed);
}

}  // namespace tensord::rpc::oip
