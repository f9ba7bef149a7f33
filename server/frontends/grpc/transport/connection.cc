#include "server/frontends/grpc/transport/connection.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "server/frontends/grpc/transport/frame_scanner.h"

namespace tensord::rpc {
namespace {

using namespace std::string_view_literals;

// Above gRPC's limit, since its refusals take a moment to come back.
constexpr size_t kMaxInboxes = 4 * kMaxStreamsPerConnection;

// Less than this is copied out of the socket's buffer, all of which it would
// otherwise keep alive, uncounted, for as long as its message waits.
constexpr size_t kMinSharedBytes = 2 << 10;

absl::Span<uint8_t> BytesOf(const Slice& slice) {
  return {const_cast<uint8_t*>(slice.data()), slice.size()};
}

// Ends a header block with kStreamHeader, as a literal that leaves HPACK's
// table alone (RFC 7541, 6.2.2).
std::string StreamHeaderFrame(uint64_t connection, uint32_t stream) {
  const std::string value = absl::StrCat(connection, ".", stream);
  const char lengths[] = {0, kStreamHeader.size(),
                          static_cast<char>(value.size())};
  return EncodeFrame(
      {FrameHeader::kContinuation, FrameHeader::kEndHeaders, stream},
      absl::StrCat(std::string_view(lengths, 2), kStreamHeader,
                   std::string_view(lengths + 2, 1), value));
}

// With the highest stream id and no error, it disowns no call (RFC 9113, 6.8).
std::string GoAwayFrame() {
  return EncodeFrame({FrameHeader::kGoAway}, "\x7F\xFF\xFF\xFF\0\0\0\0"sv);
}

}  // namespace

class Connections::Connection final
    : public EndpointFilter,
      public std::enable_shared_from_this<Connection> {
 public:
  Connection(Connections& owner, uint64_t id, std::unique_ptr<Endpoint> socket,
             bool going_away)
      : owner_(owner),
        id_(id),
        socket_(std::move(socket)),
        go_away_(going_away ? GoAwayState::kDue : GoAwayState::kNone) {}

  ~Connection() override {
    inboxes_.clear();
    const absl::MutexLock lock(owner_.mutex_);
    owner_.connections_.erase(id_);
  }

  bool Read(Callback done, SliceBuffer* bytes,
            Endpoint::ReadArgs args) override {
    on_read_ = std::move(done);
    incoming_ = bytes;
    const auto on_read = [self = shared_from_this()](absl::Status status) {
      if (status.ok()) NotifyAll(self->ScanIncoming());
      std::exchange(self->on_read_, nullptr)(std::move(status));
    };
    if (!socket()->Read(on_read, bytes, args)) return false;
    // gRPC may have come here from inside a call that holds its own lock.
    if (Inboxes changed = ScanIncoming(); !changed.empty()) {
      engine_->Run(
          [self = shared_from_this(), changed = std::move(changed)]() mutable {
            NotifyAll(std::exchange(changed, {}));
          });
    }
    return true;
  }

  bool Write(Callback done, SliceBuffer* bytes,
             Endpoint::WriteArgs args) override {
    absl::ReleasableMutexLock lock(mutex_);
    ScanOutgoing(*bytes);
    on_written_ = std::move(done);
    if (std::exchange(writing_, true)) {
      deferred_ = bytes;
      return false;
    }
    const std::shared_ptr<Endpoint> socket = socket_;
    lock.Release();
    if (!socket->Write(OnWritten(), bytes, std::move(args))) return false;
    FinishWrite();
    return true;
  }

  void Close() override {
    std::shared_ptr<Endpoint> socket;  // Destroyed outside the lock.
    const absl::MutexLock lock(mutex_);
    socket_.swap(socket);
  }

  std::shared_ptr<Inbox> FindInbox(uint32_t stream) const {
    const absl::MutexLock lock(mutex_);
    const auto found = inboxes_.find(stream);
    return found == inboxes_.end() ? nullptr : found->second;
  }

  void GoAway() {
    {
      const absl::MutexLock lock(mutex_);
      if (go_away_ == GoAwayState::kNone) go_away_ = GoAwayState::kDue;
    }
    SendGoAwayIfDue();
  }

 private:
  using Inboxes = absl::InlinedVector<std::shared_ptr<Inbox>, 1>;
  enum class GoAwayState { kNone, kDue, kSent };

  static void NotifyAll(const Inboxes& inboxes) {
    for (const std::shared_ptr<Inbox>& inbox : inboxes) inbox->Notify();
  }

  std::shared_ptr<Endpoint> socket() const {
    const absl::MutexLock lock(mutex_);
    return socket_;
  }

  // Fills the inboxes from `incoming_`, and adds kStreamHeader to it. Returns
  // the inboxes that have news.
  Inboxes ScanIncoming() {
    Inboxes changed;
    SliceBuffer received;
    received.Swap(*incoming_);
    const absl::MutexLock lock(mutex_);
    while (received.Count() > 0) ScanSlice(received.TakeFirst(), changed);
    return changed;
  }

  void ScanSlice(Slice slice, Inboxes& changed)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    absl::Span<uint8_t> rest = BytesOf(slice);
    size_t passed = 0;
    // Passes on what has been scanned, with `bytes` for the last `replaced`.
    const auto splice = [&](size_t replaced, const auto& bytes) {
      const size_t end = slice.size() - rest.size() - replaced;
      if (end > passed) {
        incoming_->Append(slice.RefSubSlice(passed, end - passed));
      }
      incoming_->Append(Slice::FromCopiedBuffer(bytes));
      passed = end + replaced;
    };
    while (const auto fragment = from_client_.Next(rest)) {
      const auto& [frame, payload, first, last] = *fragment;
      OnIncoming(*fragment, changed);
      if (last && frame.ends_headers()) {
        splice(0, StreamHeaderFrame(id_, frame.stream));
      } else if (frame.type == FrameHeader::kData && !payload.empty() &&
                 payload.size() < kMinSharedBytes) {
        splice(payload.size(), payload);
      }
    }
    if (passed == 0) {
      incoming_->Append(std::move(slice));
    } else if (passed < slice.size()) {
      incoming_->Append(slice.RefSubSlice(passed, slice.size() - passed));
    }
  }

  void OnIncoming(const FrameScanner::Fragment& fragment, Inboxes& changed)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const FrameHeader& frame = fragment.frame;
    // gRPC ignores any other stream, and so would never end it.
    if (frame.type == FrameHeader::kHeaders && frame.stream % 2 == 1 &&
        frame.stream > newest_stream_ && frame.stream <= last_stream_) {
      newest_stream_ = frame.stream;
      if (inboxes_.size() < kMaxInboxes) {
        inboxes_[frame.stream] = std::make_shared<Inbox>(owner_.backlog_);
      }
    }
    const auto found = inboxes_.find(frame.stream);
    if (found == inboxes_.end()) return;
    if (frame.type == FrameHeader::kResetStream) return inboxes_.erase(found);
    const std::shared_ptr<Inbox>& inbox = found->second;
    bool news =
        frame.type == FrameHeader::kData && inbox->Append(fragment.payload);
    if (fragment.last && frame.ends_stream()) news |= inbox->Close();
    if (news && (changed.empty() || changed.back() != inbox)) {
      changed.push_back(inbox);
    }
  }

  // Forgets the streams that the server ends.
  void ScanOutgoing(SliceBuffer& bytes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    settings_sent_ = true;
    for (size_t i = 0; i < bytes.Count(); ++i) {
      absl::Span<uint8_t> rest = BytesOf(bytes[i]);
      while (const auto fragment = to_client_.Next(rest)) {
        const FrameHeader& frame = fragment->frame;
        if (frame.type == FrameHeader::kResetStream || frame.ends_stream()) {
          inboxes_.erase(frame.stream);
        } else if (frame.type == FrameHeader::kGoAway && fragment->first &&
                   fragment->payload.size() >= sizeof(last_stream_)) {
          // Ours must not follow gRPC's, since the id may never rise.
          go_away_ = GoAwayState::kSent;
          last_stream_ =
              ReadBigEndian(fragment->payload.first(sizeof(last_stream_)));
          absl::erase_if(inboxes_, [last = last_stream_](const auto& entry) {
            return entry.first > last;
          });
        }
      }
    }
  }

  Callback OnWritten() {
    return [self = shared_from_this()](absl::Status status) {
      self->FinishWrite()(std::move(status));
    };
  }

  // Ends one of gRPC's writes, and returns its callback.
  Callback FinishWrite() {
    absl::ReleasableMutexLock lock(mutex_);
    writing_ = false;
    Callback done = std::move(on_written_);
    const bool due = go_away_ == GoAwayState::kDue;
    lock.Release();
    if (due) SendGoAwayIfDue();
    return done;
  }

  // Each of gRPC's writes holds whole frames, so ours can go between two.
  void SendGoAwayIfDue() {
    absl::ReleasableMutexLock lock(mutex_);
    const std::shared_ptr<Endpoint> socket = socket_;
    if (go_away_ != GoAwayState::kDue || !settings_sent_ || writing_ ||
        socket == nullptr) {
      return;
    }
    go_away_ = GoAwayState::kSent;
    writing_ = true;
    lock.Release();
    go_away_frame_.Append(Slice::FromCopiedBuffer(GoAwayFrame()));
    // If it fails, so does gRPC's next write.
    const auto on_sent = [self = shared_from_this()](const absl::Status&) {
      self->SendDeferred();
    };
    if (socket->Write(on_sent, &go_away_frame_, {})) SendDeferred();
  }

  // Starts the write that came while our GOAWAY was going out, if one did.
  void SendDeferred() {
    absl::ReleasableMutexLock lock(mutex_);
    SliceBuffer* const bytes = std::exchange(deferred_, nullptr);
    writing_ = bytes != nullptr;
    if (!writing_) return;
    const std::shared_ptr<Endpoint> socket = socket_;
    lock.Release();
    if (socket == nullptr) {
      FinishWrite()(absl::UnavailableError("the connection has closed"));
    } else if (socket->Write(OnWritten(), bytes, {})) {
      FinishWrite()(absl::OkStatus());
    }
  }

  Connections& owner_;
  const uint64_t id_;
  const std::shared_ptr<EventEngine> engine_ = GetDefaultEventEngine();

  // These belong to the read in progress.
  Callback on_read_;
  SliceBuffer* incoming_ = nullptr;
  FrameScanner from_client_ = FrameScanner::FromClient();

  SliceBuffer go_away_frame_;

  mutable absl::Mutex mutex_;
  std::shared_ptr<Endpoint> socket_ ABSL_GUARDED_BY(mutex_);  // Until Close().
  FrameScanner to_client_ ABSL_GUARDED_BY(mutex_) = FrameScanner::ToClient();
  absl::flat_hash_map<uint32_t, std::shared_ptr<Inbox>> inboxes_
      ABSL_GUARDED_BY(mutex_);  // Of the open streams.
  uint32_t newest_stream_ ABSL_GUARDED_BY(mutex_) = 0;
  uint32_t last_stream_ ABSL_GUARDED_BY(mutex_) = kMaxStreamId;
  bool settings_sent_ ABSL_GUARDED_BY(mutex_) = false;  // The first frame.
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  Callback on_written_ ABSL_GUARDED_BY(mutex_);
  SliceBuffer* deferred_ ABSL_GUARDED_BY(mutex_) = nullptr;
  GoAwayState go_away_ ABSL_GUARDED_BY(mutex_);
};

Connections::~Connections() {
  const absl::MutexLock lock(
      mutex_, absl::Condition(&connections_, &decltype(connections_)::empty));
}

std::unique_ptr<Endpoint> Connections::Add(std::unique_ptr<Endpoint> socket) {
  const Endpoint& addresses = *socket;
  const absl::MutexLock lock(mutex_);
  const auto id = absl::Uniform<uint64_t>(random_);
  auto connection =
      std::make_shared<Connection>(*this, id, std::move(socket), going_away_);
  connections_[id] = connection;
  return AsEndpoint(std::move(connection), addresses);
}

std::shared_ptr<Inbox> Connections::FindInbox(std::string_view header) const {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(header, '.');
  uint64_t id = 0;
  uint32_t stream = 0;
  if (!absl::SimpleAtoi(parts.first, &id) ||
      !absl::SimpleAtoi(parts.second, &stream)) {
    return nullptr;
  }
  std::shared_ptr<Connection> connection;
  {
    const absl::MutexLock lock(mutex_);
    const auto found = connections_.find(id);
    if (found != connections_.end()) connection = found->second.lock();
  }
  return connection == nullptr ? nullptr : connection->FindInbox(stream);
}

void Connections::GoAway() {
  std::vector<std::weak_ptr<Connection>> all;
  {
    const absl::MutexLock lock(mutex_);
    going_away_ = true;
    for (const auto& [id, connection] : connections_) all.push_back(connection);
  }
  for (const std::weak_ptr<Connection>& each : all) {
    if (const auto connection = each.lock()) connection->GoAway();
  }
}

bool Connections::empty() const {
  const absl::MutexLock lock(mutex_);
  return connections_.empty();
}

}  // namespace tensord::rpc
