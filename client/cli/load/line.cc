#include "client/cli/load/line.h"

#include <deque>
#include <list>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/synchronization/mutex.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "client/cpp/connection.h"
#include "grpcpp/generic/generic_stub_callback.h"

namespace tensord::client::load {
namespace {

class UnaryLine final : public Line {
 public:
  explicit UnaryLine(Connection connection)
      : connection_(std::move(connection)), stub_(connection_.channel()) {}

  void Send(const std::string& method, const absl::Cord& message,
            Done done) override {
    auto* call =
        new UnaryCall{.done = std::move(done), .sent = ToBuffer(message)};
    connection_.Prepare(call->context,
                        absl::Now() + connection_.options().timeout);
    stub_.UnaryCall(&call->context, method, {}, &call->sent, &call->received,
                    [this, call](const grpc::Status& status) {
                      const absl::StatusOr<absl::Cord> reply =
                          status.ok() ? ToCord(call->received)
                                      : connection_.ToError(status);
                      Done report = std::move(call->done);
                      delete call;
                      report(reply);
                    });
  }

 private:
  struct UnaryCall {
    Done done;
    grpc::ByteBuffer sent, received;
    grpc::ClientContext context = {};
  };

  const Connection connection_;
  grpc::GenericStubCallback stub_;
};

// One stream, whose replies come in the order of its messages.
class StreamCall final
    : private grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  // Starts with a message, so that a call which fails at once reports why.
  StreamCall(const Connection& connection, const std::string& method,
             absl::Time deadline, const absl::Cord& message, Line::Done& done)
      : connection_(connection), method_(method) {
    connection.Prepare(context_, deadline);
    grpc::GenericStubCallback(connection.channel())
        .PrepareBidiStreamingCall(&context_, method, {}, this);
    AddHold();  // Keeps the call open to Send until a read fails.
    Send(method, message, done);
    StartRead(&received_);
    StartCall();
  }

  // Closes the stream, and waits for the server to do so too.
  ~StreamCall() override {
    {
      absl::MutexLock lock(mutex_);
      closing_ = true;
      if (unsent_.empty()) WriteNext();
    }
    finished_.WaitForNotification();
  }

  // Takes `done`, unless the stream has ended or is of another method.
  bool Send(const std::string& method, const absl::Cord& message,
            Line::Done& done) {
    absl::MutexLock lock(mutex_);
    if (ended_ || method != method_) return false;
    unanswered_.push_back(std::move(done));
    unsent_.push_back(ToBuffer(message));
    if (unsent_.size() == 1) WriteNext();
    return true;
  }

  bool finished() const { return finished_.HasBeenNotified(); }

 private:
  void WriteNext() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (ended_) return;
    if (!unsent_.empty()) {
      StartWrite(&unsent_.front());
    } else if (closing_) {
      StartWritesDone();
    }
  }

  void OnWriteDone(bool ok) override {
    if (!ok) {
      return;  // The message stays, and holds back those behind it.
    }
    absl::MutexLock lock(mutex_);
    unsent_.pop_front();
    WriteNext();
  }

  void OnReadDone(bool ok) override {
    Line::Done done;
    {
      absl::MutexLock lock(mutex_);
      ended_ = !ok;
      if (ok && !unanswered_.empty()) {
        done = std::move(unanswered_.front());
        unanswered_.pop_front();
      }
    }
    if (!ok) return RemoveHold();
    const absl::StatusOr<absl::Cord> reply = ToCord(received_);
    StartRead(&received_);
    if (done) done(reply);
  }

  void OnDone(const grpc::Status& status) override {
    std::deque<Line::Done> unanswered;
    {
      absl::MutexLock lock(mutex_);
      unanswered.swap(unanswered_);
    }
    for (Line::Done& done : unanswered) {
      done(status.ok() ? absl::UnavailableError("the server ended the stream")
                       : connection_.ToError(status));
    }
    finished_.Notify();
  }

  const Connection& connection_;
  const std::string& method_;
  grpc::ClientContext context_;
  grpc::ByteBuffer received_;
  absl::Notification finished_;

  absl::Mutex mutex_;
  // The first is being written.
  std::deque<grpc::ByteBuffer> unsent_ ABSL_GUARDED_BY(mutex_);
  std::deque<Line::Done> unanswered_ ABSL_GUARDED_BY(mutex_);
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;
};

class StreamingLine final : public Line {
 public:
  StreamingLine(Connection connection, absl::Time deadline)
      : connection_(std::move(connection)), deadline_(deadline) {}

  // A message may be answered before its Send has returned.
  ~StreamingLine() override { absl::MutexLock wait_for_send(mutex_); }

  void Send(const std::string& method, const absl::Cord& message,
            Done done) override {
    absl::MutexLock lock(mutex_);
    for (StreamCall& stream : streams_) {
      if (stream.Send(method, message, done)) return;
    }
    streams_.remove_if([](const StreamCall& call) { return call.finished(); });
    streams_.emplace_front(connection_, method, deadline_, message, done);
  }

 private:
  const Connection connection_;
  const absl::Time deadline_;
  absl::Mutex mutex_;
  std::list<StreamCall> streams_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Line>> Line::Unary(
    const ClientOptions& options) {
  ABSL_ASSIGN_OR_RETURN(Connection connection, Connection::Create(options));
  return std::make_unique<UnaryLine>(std::move(connection));
}

absl::StatusOr<std::unique_ptr<Line>> Line::Streaming(
    const ClientOptions& options, absl::Time deadline) {
  ABSL_ASSIGN_OR_RETURN(Connection connection, Connection::Create(options));
  return std::make_unique<StreamingLine>(std::move(connection), deadline);
}

}  // namespace tensord::client::load
