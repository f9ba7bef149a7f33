#include "client/cpp/channel.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "client/cpp/connection.h"
#include "grpcpp/generic/generic_stub_callback.h"

namespace tensord::client {
namespace {

// Hands one value from a gRPC callback to the thread that waits for it.
template <typename T>
class Handoff {
 public:
  void Put(T value) {
    absl::MutexLock lock(mutex_);
    value_ = std::move(value);
    full_ = true;
  }

  T Take() {
    absl::MutexLock lock(mutex_, absl::Condition(&full_));
    full_ = false;
    return std::move(value_);
  }

 private:
  absl::Mutex mutex_;
  bool full_ ABSL_GUARDED_BY(mutex_) = false;
  T value_ ABSL_GUARDED_BY(mutex_);
};

class GrpcStream final
    : public ByteStream,
      private grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  GrpcStream(Connection connection, const std::string& method,
             absl::Time deadline)
      : connection_(std::move(connection)) {
    connection_.Prepare(context_, deadline);
    grpc::GenericStubCallback(connection_.channel())
        .PrepareBidiStreamingCall(&context_, method, {}, this);
    AddHold();  // Keeps the call open to our threads until Finish.
    StartCall();
  }

  ~GrpcStream() override {
    if (!end_.ok()) return;
    context_.TryCancel();
    Finish();
  }

  bool Write(const absl::Cord& message) override {
    const grpc::ByteBuffer buffer = ToBuffer(message);
    absl::MutexLock lock(write_mutex_);
    if (!writable_) return false;
    StartWrite(&buffer);
    writable_ = written_.Take();
    return writable_;
  }

  void CloseWrites() override {
    absl::MutexLock lock(write_mutex_);
    if (std::exchange(writable_, false)) StartWritesDone();
  }

  absl::StatusOr<absl::Cord> Read() override {
    if (!end_.ok()) return end_;
    grpc::ByteBuffer buffer;
    StartRead(&buffer);
    if (read_.Take()) return ToCord(buffer);
    Finish();
    return end_;
  }

 private:
  void OnWriteDone(bool ok) override { written_.Put(ok); }
  void OnReadDone(bool ok) override { read_.Put(ok); }
  void OnDone(const grpc::Status& status) override { done_.Put(status); }

  // The call has ended or been cancelled, so a write under way soon fails.
  void Finish() {
    {
      absl::MutexLock lock(write_mutex_);
      writable_ = false;
    }
    RemoveHold();
    const grpc::Status status = done_.Take();
    end_ = status.ok() ? absl::OutOfRangeError("the stream has ended")
                       : connection_.ToError(status);
  }

  const Connection connection_;
  grpc::ClientContext context_;
  Handoff<bool> written_, read_;
  Handoff<grpc::Status> done_;
  absl::Mutex write_mutex_;  // Held for the whole of a write.
  bool writable_ ABSL_GUARDED_BY(write_mutex_) = true;
  absl::Status end_;  // The reader's. OK until the call has ended.
};

class GrpcChannel final : public Channel {
 public:
  explicit GrpcChannel(Connection connection)
      : connection_(std::move(connection)) {}

  absl::StatusOr<absl::Cord> Call(const std::string& method,
                                  const absl::Cord& request,
                                  const CallOptions& options) override {
    grpc::ClientContext context;
    connection_.Prepare(context, options.deadline.value_or(
                                     absl::Now() + this->options().timeout));
    const grpc::ByteBuffer sent = ToBuffer(request);
    grpc::ByteBuffer received;
    Handoff<grpc::Status> done;
    grpc::GenericStubCallback(connection_.channel())
        .UnaryCall(&context, method, {}, &sent, &received,
                   [&](grpc::Status status) { done.Put(std::move(status)); });
    const grpc::Status status = done.Take();
    if (!status.ok()) return connection_.ToError(status);
    return ToCord(received);
  }

  std::unique_ptr<ByteStream> Open(const std::string& method,
                                   const CallOptions& options) override {
    return std::make_unique<GrpcStream>(
        connection_, method, options.deadline.value_or(absl::InfiniteFuture()));
  }

  const ClientOptions& options() const override {
    return connection_.options();
  }

 private:
  const Connection connection_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<Channel>> Channel::Create(
    const ClientOptions& options) {
  ABSL_ASSIGN_OR_RETURN(Connection connection, Connection::Create(options));
  return std::make_shared<GrpcChannel>(std::move(connection));
}

}  // namespace tensord::client
