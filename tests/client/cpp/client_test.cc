// The client against servers whose answers the tests script.

#include "client/cpp/client.h"

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "client/cpp/connection.h"
#include "client/cpp/steps.h"
#include "client/cpp/wire.h"
#include "gmock/gmock.h"
#include "grpcpp/generic/callback_generic_service.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "gtest/gtest.h"
#include "tests/support/status_matchers.h"

namespace tensord::client {
namespace {

using absl::StatusCode;
using test::IsOk;
using test::StatusIs;
using ::testing::HasSubstr;
using Context = grpc::GenericCallbackServerContext;

// Answers each message with what `handler` leaves in it, or ends the call with
// the handler's error. Left alone, a RunRequest reads as a RunResponse whose
// output is the input.
class FakeServer : private grpc::CallbackGenericService {
 public:
  using Handler = std::function<grpc::Status(Context&, absl::Cord&)>;

  explicit FakeServer(
      Handler handler = [](Context&, absl::Cord&) { return grpc::Status::OK; })
      : handler_(std::move(handler)) {
    server_ = grpc::ServerBuilder()
                  .AddListeningPort("127.0.0.1:0",
                                    grpc::InsecureServerCredentials(), &port_)
                  .RegisterCallbackGenericService(this)
                  .BuildAndStart();
  }

  void Stop() { server_->Shutdown(); }
  std::string address() const { return "127.0.0.1:" + std::to_string(port_); }
  Client client() const { return *Client::Create({.address = address()}); }
  int messages() const { return messages_; }

 private:
  struct FakeCall : grpc::ServerGenericBidiReactor {
    FakeCall(FakeServer& server, Context& context)
        : server(server), context(context) {
      StartRead(&buffer);
    }
    void OnReadDone(bool ok) override {
      if (!ok) return Finish(grpc::Status::OK);
      ++server.messages_;
      absl::Cord message = *ToCord(buffer);
      const grpc::Status status = server.handler_(context, message);
      if (!status.ok()) return Finish(status);
      buffer = ToBuffer(message);
      StartWrite(&buffer);
    }
    void OnWriteDone(bool) override { StartRead(&buffer); }
    void OnDone() override { delete this; }

    FakeServer& server;
    Context& context;
    grpc::ByteBuffer buffer;
  };

  grpc::ServerGenericBidiReactor* CreateReactor(Context* context) override {
    return new FakeCall(*this, *context);
  }

  const Handler handler_;
  std::atomic<int> messages_ = 0;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

Tensor Filled(int64_t size, uint8_t value = 7) {
  return *Tensor::FromVector({size}, std::vector<uint8_t>(size, value));
}

TEST(Client, SendsElementsFromWhereTheyLie) {
  const Tensor input = Filled(1 << 20);
  std::vector<grpc::Slice> slices;
  ASSERT_TRUE(ToBuffer(*wire::Encode(wire::ToMessage(input, {Transpose()})))
                  .Dump(&slices)
                  .ok());
  EXPECT_TRUE(std::ranges::any_of(slices, [&](const grpc::Slice& slice) {
    return static_cast<const void*>(slice.begin()) == input.bytes().data();
  }));
}

TEST(Client, SendsItsToken) {
  FakeServer server([](Context& context, absl::Cord&) {
    const auto found = context.client_metadata().find("authorization");
    return found != context.client_metadata().end() &&
                   found->second == "Bearer sesame"
               ? grpc::Status::OK
               : grpc::Status(grpc::UNAUTHENTICATED, "who?");
  });
  EXPECT_THAT(server.client().Run(Filled(1), {}).status(),
              StatusIs(StatusCode::kUnauthenticated, "who?"));
  const Client known =
      *Client::Create({.address = server.address(), .token = "sesame"});
  EXPECT_THAT(known.Run(Filled(1), {}).status(), IsOk());
  EXPECT_EQ(server.messages(), 2);  // The refusal was not tried again.
}

TEST(Client, TriesALargeRequestAgainWhenTheServerSays) {
  std::atomic<bool> full = true;
  FakeServer server([&](Context& context, absl::Cord&) {
    if (!full.exchange(false)) return grpc::Status::OK;
    context.AddTrailingMetadata("grpc-retry-pushback-ms", "300");
    return grpc::Status(grpc::UNAVAILABLE, "full");
  });
  const absl::Time start = absl::Now();
  const auto result = server.client().Run(Filled(1 << 20), {});
  ASSERT_THAT(result.status(), IsOk());
  EXPECT_TRUE(result->output.bytes() == Filled(1 << 20).bytes());
  EXPECT_GE(absl::Now() - start, absl::Milliseconds(250));
}

TEST(Client, GivesUpAfterItsAttempts) {
  FakeServer server([](Context&, absl::Cord&) {
    return grpc::Status(grpc::UNAVAILABLE, "full");
  });
  const Client client =
      *Client::Create({.address = server.address(), .max_attempts = 3});
  EXPECT_THAT(client.Run(Filled(1), {}).status(),
              StatusIs(StatusCode::kUnavailable, "full"));
  EXPECT_EQ(server.messages(), 3);
}

TEST(Client, SharesCallsAmongReplicasAndOutlivesOne) {
  FakeServer first, second;
  const Client client = *Client::Create(
      {.address = "ipv4:" + first.address() + "," + second.address()});
  for (int i = 0; std::min(first.messages(), second.messages()) < 10; ++i) {
    ASSERT_LT(i, 10000);
    ASSERT_THAT(client.Run(Filled(1), {}).status(), IsOk());
  }
  first.Stop();
  for (int i = 0; i < 10; ++i) {
    EXPECT_THAT(client.Run(Filled(1), {}).status(), IsOk());
  }
}

TEST(Client, SendsAgainOnlyTheRefusedPartOfABatch) {
  std::vector<int> sizes;
  FakeServer server([&](Context&, absl::Cord& message) {
    auto batch = *wire::Decode<v1::RunBatchResponse>(message);
    sizes.push_back(batch.responses_size());
    if (batch.responses_size() == 3) {
      batch.mutable_responses(0)->mutable_error()->set_code(
          grpc::INVALID_ARGUMENT);
      batch.mutable_responses(2)->mutable_error()->set_code(grpc::UNAVAILABLE);
    }
    message = batch.SerializeAsCord();
    return grpc::Status::OK;
  });
  const auto results = server.client().RunBatch(
      {{Filled(1, 'a')}, {Filled(1, 'b')}, {Filled(1, 'c')}});
  ASSERT_THAT(results.status(), IsOk());
  EXPECT_THAT(sizes, ::testing::ElementsAre(3, 1));
  EXPECT_THAT((*results)[0].status(), StatusIs(StatusCode::kInvalidArgument));
  EXPECT_EQ((*results)[1]->output.bytes(), "b");
  EXPECT_EQ((*results)[2]->output.bytes(), "c");
}

TEST(Client, StreamsAnswersInOrderUntilClosed) {
  FakeServer server;
  Stream stream = server.client().OpenStream();
  ASSERT_THAT(stream.Send(Filled(1, 'a'), {}), IsOk());
  ASSERT_THAT(stream.Send(Filled(1, 'b'), {}), IsOk());
  stream.Close();
  EXPECT_THAT(stream.Send(Filled(1), {}),
              StatusIs(StatusCode::kFailedPrecondition));
  EXPECT_EQ(stream.Receive()->output.bytes(), "a");
  EXPECT_EQ(stream.Receive()->output.bytes(), "b");
  EXPECT_THAT(stream.Receive().status(), StatusIs(StatusCode::kOutOfRange));
  EXPECT_TRUE(stream.ended());
}

TEST(Client, RefusesAnOutputThatDoesNotFillItsShape) {
  FakeServer server([](Context&, absl::Cord& message) {
    auto response = *wire::Decode<v1::RunResponse>(message);
    response.mutable_output()->add_shape(2);
    message = response.SerializeAsCord();
    return grpc::Status::OK;
  });
  EXPECT_THAT(server.client().Run(Filled(3), {}).status(),
              StatusIs(StatusCode::kInternal, HasSubstr("takes 6 bytes")));
}

TEST(Client, RefusesUnusableOptions) {
  const std::pair<ClientOptions, std::string> cases[] = {
      {{.address = "http://127.0.0.1:8001"}, "not HOST:PORT"},
      {{.token = "two words"}, "one word"},
      {{.max_attempts = 6}, "from 1 to 5"},
      {{.tls = TlsOptions{.cert_file = "a.pem"}}, "certificate and its key"},
      {{.tls = TlsOptions{.ca_file = "/dev/null"}}, "holds no CERTIFICATE"},
  };
  for (const auto& [options, cause] : cases) {
    EXPECT_THAT(Client::Create(options).status(),
                StatusIs(StatusCode::kInvalidArgument, HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace tensord::client
