#include "server/frontends/grpc/transport/connection.h"

#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "server/frontends/grpc/transport/frame_scanner.h"
#include "tests/server/transport/bytes.h"

namespace tensord::rpc {
namespace {

using namespace std::string_literals;
using Frame = FrameHeader;

std::string Drained(SliceBuffer& bytes) {
  std::string text(bytes.Length(), '\0');
  bytes.MoveFirstNBytesIntoBuffer(text.size(), text.data());
  return text;
}

// Reads complete at once, and so do writes unless it is blocked.
struct FakeSocket final : Endpoint {
  bool Read(EndpointFilter::Callback, SliceBuffer* bytes, ReadArgs) override {
    bytes->Append(Slice::FromCopiedBuffer(std::exchange(incoming, "")));
    return true;
  }

  bool Write(EndpointFilter::Callback done, SliceBuffer* bytes,
             WriteArgs) override {
    EXPECT_FALSE(on_written) << "two writes at once";
    written += Drained(*bytes);
    if (blocked) on_written = std::move(done);
    return !blocked;
  }

  void Unblock() {
    blocked = false;
    std::exchange(on_written, nullptr)(absl::OkStatus());
  }

  const EventEngine::ResolvedAddress& GetPeerAddress() const override {
    return address;
  }
  const EventEngine::ResolvedAddress& GetLocalAddress() const override {
    return address;
  }
  std::shared_ptr<TelemetryInfo> GetTelemetryInfo() const override {
    return nullptr;
  }

  std::string incoming;
  std::string written;
  bool blocked = false;
  EndpointFilter::Callback on_written;
  EventEngine::ResolvedAddress address;
};

std::string GoAway(uint32_t last_stream = kMaxStreamId) {
  const std::string big_endian = Prefix(last_stream).substr(1);
  return EncodeFrame({Frame::kGoAway}, big_endian + "\0\0\0\0"s);
}

class ConnectionTest : public testing::Test {
 protected:
  // What gRPC gets for what the client sends.
  std::string Receive(std::string_view bytes) {
    socket_->incoming = bytes;
    SliceBuffer buffer;
    EXPECT_TRUE(endpoint_->Read([](const absl::Status&) {}, &buffer, {}));
    return Drained(buffer);
  }

  // Returns whether gRPC's write finished at once.
  bool Write(std::string_view bytes) {
    outgoing_.Append(Slice::FromCopiedBuffer(bytes));
    return endpoint_->Write([this](const absl::Status&) { ++late_writes_; },
                            &outgoing_, {});
  }

  // Returns the value of the header that it was given.
  std::string Open(uint32_t stream) {
    const std::string bytes =
        Receive(EncodeFrame({Frame::kHeaders, Frame::kEndHeaders, stream}, ""));
    return bytes.substr(bytes.find(kStreamHeader) + kStreamHeader.size() + 1);
  }

  void SetUp() override { EXPECT_EQ(Receive(kClientPreface), kClientPreface); }

  const std::string settings_ = EncodeFrame({/*type=*/4}, "");
  MemoryBudget backlog_{1 << 20};
  Connections connections_{backlog_};
  FakeSocket* const socket_ = new FakeSocket;
  std::unique_ptr<Endpoint> endpoint_ =
      connections_.Add(std::unique_ptr<Endpoint>(socket_));
  SliceBuffer outgoing_;
  int late_writes_ = 0;
};

TEST_F(ConnectionTest, AddsItsHeaderAndNothingElseHoweverTheBytesAreCut) {
  const std::string first = Open(1);
  const std::string connection = first.substr(0, first.find('.'));
  std::mt19937 random(1);
  for (uint32_t stream = 3; stream < 200; stream += 2) {
    const std::string message = Prefix(5000) + Counting(5000);
    const std::string data =
        EncodeFrame({Frame::kData, 0, stream}, message.substr(0, 3)) +
        EncodeFrame({Frame::kData, 0, stream}, message.substr(3)) +
        EncodeFrame({Frame::kData, Frame::kEndStream, stream}, "");
    const auto headers = [&](uint8_t flags) {
      return EncodeFrame({Frame::kHeaders, 0, stream}, "abc") +
             EncodeFrame({Frame::kContinuation, flags, stream}, "de");
    };
    const std::string sent = headers(Frame::kEndHeaders) + data;
    std::string received;
    for (size_t at = 0, step = 0; at < sent.size(); at += step) {
      step = 1 + random() % (at < 60 ? stream : 4000);
      received += Receive(sent.substr(at, step));
    }

    const std::string value = absl::StrCat(connection, ".", stream);
    const std::string header =
        "\0\x0Etensord-stream"s + static_cast<char>(value.size()) + value;
    ASSERT_EQ(received, headers(0) +
                            EncodeFrame({Frame::kContinuation,
                                         Frame::kEndHeaders, stream},
                                        header) +
                            data);
    const Inbox::State state = connections_.FindInbox(value)->state();
    EXPECT_EQ(state.next->size, 5000);
    EXPECT_TRUE(state.arrived && state.closed);
  }
}

TEST_F(ConnectionTest, ForgetsAStreamWhicheverSideEndsIt) {
  const std::string streams[] = {Open(1), Open(3), Open(5), Open(7), Open(9)};
  Receive(EncodeFrame({Frame::kResetStream, 0, 1}, "\0\0\0\0"s));
  Write(EncodeFrame({Frame::kResetStream, 0, 3}, "\0\0\0\0"s));
  Write(EncodeFrame({Frame::kHeaders, Frame::kEndStream, 5}, "x"));
  Write(EncodeFrame({Frame::kHeaders, Frame::kEndHeaders, 7}, "x"));
  Write(GoAway(7));
  for (const std::string& stream : streams) {
    EXPECT_EQ(connections_.FindInbox(stream) != nullptr, stream == streams[3]);
  }
  for (const uint32_t ignored : {1, 11, 12}) {
    EXPECT_EQ(connections_.FindInbox(Open(ignored)), nullptr);
  }
  endpoint_.reset();
  EXPECT_EQ(connections_.FindInbox(streams[3]), nullptr);
  EXPECT_TRUE(connections_.empty());
}

TEST_F(ConnectionTest, AGoAwayFollowsTheSettingsAndComesOnce) {
  connections_.GoAway();
  EXPECT_EQ(socket_->written, "");
  Write(settings_);
  connections_.GoAway();
  EXPECT_EQ(socket_->written, settings_ + GoAway());
}

TEST_F(ConnectionTest, AGoAwayWaitsForAWrite) {
  socket_->blocked = true;
  EXPECT_FALSE(Write(settings_));
  connections_.GoAway();
  socket_->Unblock();
  EXPECT_EQ(socket_->written, settings_ + GoAway());
  EXPECT_EQ(late_writes_, 1);
}

TEST_F(ConnectionTest, AWriteWaitsForAGoAway) {
  Write(settings_);
  socket_->blocked = true;
  connections_.GoAway();
  EXPECT_FALSE(Write(settings_));
  socket_->Unblock();
  EXPECT_EQ(socket_->written, settings_ + GoAway() + settings_);
  EXPECT_EQ(late_writes_, 1);
}

TEST_F(ConnectionTest, NoGoAwayFollowsGrpcsOwn) {
  Write(settings_ + GoAway(5));
  connections_.GoAway();
  EXPECT_EQ(socket_->written, settings_ + GoAway(5));
}

}  // namespace
}  // namespace tensord::rpc
