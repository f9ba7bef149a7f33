// The C++ client of tensord.
//
//   ABSL_ASSIGN_OR_RETURN(const Client client,
//                         Client::Create({.address = "unix:/run/td.sock"}));
//   ABSL_ASSIGN_OR_RETURN(const Tensor image, ReadNpy("image.npy"));
//   ABSL_ASSIGN_OR_RETURN(
//       const Result result,
//       client.Run(image, {Pad({.begin = {8}, .end = {8}, .axes = {0}}),
//                          Transpose({2, 0, 1})}));
//
// Errors carry the server's code and message; see tensord.proto. An input's
// elements go to the socket from where they lie, and an output's are copied
// once, into one block.

#ifndef TENSORD_CLIENT_CPP_CLIENT_H_
#define TENSORD_CLIENT_CPP_CLIENT_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/cpp/channel.h"
#include "client/cpp/models.h"
#include "client/cpp/options.h"
#include "client/cpp/tensor.h"
#include "tensord/v1/tensord.pb.h"

namespace tensord::client {

// steps.h has functions that make them.
using Steps = absl::Span<const v1::Step>;

struct Request {
  Tensor input;
  std::vector<v1::Step> steps;
};

struct Result {
  Tensor output;
  v1::Stats stats;
};

// Steps that share a kernel.
struct Stage {
  std::string implementation;
  TensorType output;  // Without its quantization.
};

// How long the server asked to be left alone, if it refused a request of a
// stream or batch for lack of room.
std::optional<absl::Duration> RetryAfter(const absl::Status& status);

// Many requests on one call, answered in order. One thread may send while
// another receives. The server stops reading while 64 answers are outstanding,
// so a lone thread must receive before it is further ahead than that.
// Destroying a stream cancels what is unanswered.
class Stream {
 public:
  // Blocks while the server is not reading. If the stream has ended, fails with
  // FAILED_PRECONDITION, and Receive has the reason.
  absl::Status Send(const Tensor& input, Steps steps);

  // Says that no more requests follow. Those already sent are still answered.
  void Close() { bytes_->CloseWrites(); }

  // Blocks for the next answer. A request that failed leaves the stream open,
  // and is not sent again, which would reorder the answers; see RetryAfter.
  // An ended stream returns its error, or OUT_OF_RANGE if it had none.
  absl::StatusOr<Result> Receive();

  // Whether the last Receive met the end. For the receiving thread.
  bool ended() const { return ended_; }

 private:
  friend class Client;
  explicit Stream(std::unique_ptr<ByteStream> bytes)
      : bytes_(std::move(bytes)) {}

  std::unique_ptr<ByteStream> bytes_;
  bool ended_ = false;
};

// Thread-safe; calls block. Copies share their connections.
class Client {
 public:
  // Reads the TLS files, and fails if they or the token are unusable. Connects
  // on first use, and again whenever a connection is lost.
  static absl::StatusOr<Client> Create(const ClientOptions& options = {});

  absl::StatusOr<Result> Run(const Tensor& input, Steps steps,
                             const CallOptions& options = {}) const;

  // Each request succeeds or fails on its own. One round trip, unless the
  // server had no room for some: those are sent again after the wait that it
  // asks for.
  absl::StatusOr<std::vector<absl::StatusOr<Result>>> RunBatch(
      absl::Span<const Request> requests,
      const CallOptions& options = {}) const;

  // A deadline is for the whole stream, which may outlive the client.
  Stream OpenStream(const CallOptions& options = {}) const;

  // Validates and plans, without sending elements or running anything.
  absl::StatusOr<std::vector<Stage>> Explain(
      const TensorType& input, Steps steps,
      const CallOptions& options = {}) const;

  // OK if the server is ready for requests.
  absl::Status CheckHealth(const CallOptions& options = {}) const;

  // The Open Inference Protocol.
  absl::StatusOr<std::vector<NamedTensor>> Infer(
      const InferRequest& request, const CallOptions& options = {}) const;

  absl::StatusOr<ModelMetadata> GetModelMetadata(
      const std::string& model, const std::string& version = "",
      const CallOptions& options = {}) const;

  absl::StatusOr<std::vector<ModelIndexEntry>> ListModels(
      const CallOptions& options = {}) const;

  // For calls that this class lacks.
  Channel& channel() const { return *channel_; }

 private:
  explicit Client(std::shared_ptr<Channel> channel)
      : channel_(std::move(channel)) {}

  std::shared_ptr<Channel> channel_;
};

}  // namespace tensord::client

#endif  // TENSORD_CLIENT_CPP_CLIENT_H_
