// The whole transport on loopback, called by gRPC's own client.

#include "server/frontends/grpc/transport/transport.h"

#include <arpa/inet.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>
#include <openssl/pem.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <future>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/server/transport/bytes.h"

namespace tensord::rpc {
namespace {

using namespace std::chrono_literals;

// Writes a new key, and a certificate for "localhost" that it signed itself.
// Returns the certificate.
std::string WriteIdentity(const TlsFiles& files) {
  EVP_PKEY* const key = EVP_EC_gen("P-256");
  X509* const certificate = X509_new();
  X509_NAME* const name = X509_get_subject_name(certificate);
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                             Bytes("localhost").data(), -1, -1, 0);
  X509_set_issuer_name(certificate, name);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
  X509_set_pubkey(certificate, key);
  X509_sign(certificate, key, EVP_sha256());
  BIO* file = BIO_new_file(files.certificate.c_str(), "w");
  PEM_write_bio_X509(file, certificate);
  BIO_free(file);
  file = BIO_new_file(files.key.c_str(), "w");
  PEM_write_bio_PrivateKey(file, key, nullptr, nullptr, 0, nullptr, nullptr);
  BIO_free(file);
  X509_free(certificate);
  EVP_PKEY_free(key);
  return (std::ostringstream() << std::ifstream(files.certificate).rdbuf())
      .str();
}

wire::Writer Echo(std::string_view request) {
  wire::Writer reply;
  reply.Add(1, request);
  return reply;
}

// A call whose steps each wait for their end.
class BlockingCall {
 public:
  BlockingCall(grpc::GenericStub& stub, const std::string& method,
               grpc_compression_algorithm compression = GRPC_COMPRESS_NONE) {
    context_.set_deadline(std::chrono::system_clock::now() + 60s);
    context_.set_compression_algorithm(compression);
    context_.AddMetadata(std::string(kStreamHeader), "1.1");  // To be ignored.
    stream_ = stub.PrepareCall(&context_, method, &queue_);
    stream_->StartCall(this);
    Wait();
  }

  BlockingCall& Send(const std::string& message) {
    const grpc::Slice slice(message);
    stream_->Write(grpc::ByteBuffer(&slice, 1), this);
    Wait();
    return *this;
  }

  std::optional<std::string> Receive() {
    grpc::ByteBuffer buffer;
    stream_->Read(&buffer, this);
    wire::Slices slices;
    if (!Wait() || !buffer.Dump(&slices).ok()) return std::nullopt;
    return Joined(slices);
  }

  bool Echoes(const std::string& message) {
    return Send(message).Receive() == Joined(Echo(message).Finish());
  }

  void Cancel() { context_.TryCancel(); }

  grpc::StatusCode Finish() {
    stream_->WritesDone(this);
    Wait();
    grpc::Status status;
    stream_->Finish(&status, this);
    Wait();
    return status.error_code();
  }

 private:
  bool Wait() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
};

// The parameter says whether to use TLS.
class TransportTest : public testing::TestWithParam<bool> {
 protected:
  static constexpr int kLimit = 2 << 20;

  void SetUp() override {
    certificate_ = WriteIdentity(files_);
    ASSERT_TRUE(tls_.Reload().ok());
    const auto echo = [](const Message& message, Exchange exchange) {
      exchange.Reply(Echo(Joined(*message)));
    };
    const auto hold = [this](const Message&, Exchange exchange) {
      held_.set_value(std::move(exchange));
    };
    const auto refusals = metrics_.For("test", "test");
    const Methods methods = {
        {"/t/Unary", {.handle = echo, .refusals = refusals}},
        {"/t/Stream", {.handle = echo, .streams = true, .refusals = refusals}},
        {"/t/Hold", {.handle = hold, .refusals = refusals}}};
    const Transport::Options options = {
        .calls = {.max_message_bytes = kLimit,
                  .cancel = [](Cancellation& c) { c.requested = true; }},
        .tls = GetParam() ? &tls_ : nullptr};
    transport_.emplace(methods, options, budget_, metrics_);
    const sockaddr_in loopback = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    port_ = *transport_->Listen({SocketAddress(
        reinterpret_cast<const sockaddr*>(&loopback), sizeof(loopback))});
  }

  void TearDown() override {
    transport_.reset();
    std::filesystem::remove(files_.certificate);
    std::filesystem::remove(files_.key);
  }

  grpc::GenericStub Connect() {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetSslTargetNameOverride("localhost");
    return grpc::GenericStub(grpc::CreateCustomChannel(
        absl::StrCat("ipv4:127.0.0.1:", port_),
        GetParam() ? grpc::SslCredentials({certificate_})
                   : grpc::InsecureChannelCredentials(),
        arguments));
  }

  template <typename Condition>
  bool Eventually(Condition holds) {
    for (int i = 0; i < 6000 && !holds(); ++i) {
      std::this_thread::sleep_for(5ms);
      transport_->Sweep();
    }
    return holds();
  }

  const std::string stem_ = absl::StrCat(testing::TempDir(), "tls", getpid());
  const TlsFiles files_ = {stem_ + ".pem", stem_ + ".key"};
  TlsCredentials tls_{files_, TlsCredentials::Protocol::kHttp2};
  std::string certificate_;
  Metrics metrics_;
  MemoryBudget budget_{8 << 20};
  std::promise<Exchange> held_;
  std::optional<Transport> transport_;
  int port_ = 0;
};

INSTANTIATE_TEST_SUITE_P(TlsOrNot, TransportTest, testing::Bool());

TEST_P(TransportTest, CarriesMessagesOfEverySizeAndEncoding) {
  grpc::GenericStub stub = Connect();
  for (const auto compression :
       {GRPC_COMPRESS_NONE, GRPC_COMPRESS_GZIP, GRPC_COMPRESS_DEFLATE}) {
    BlockingCall stream(stub, "/t/Stream", compression);
    for (const int size : {0, 1, 40000, 40000, kStreamWindow, kLimit, 3}) {
      BlockingCall unary(stub, "/t/Unary", compression);
      EXPECT_TRUE(unary.Echoes(Counting(size))) << size;
      EXPECT_EQ(unary.Finish(), grpc::OK);
      EXPECT_TRUE(stream.Echoes(Counting(size))) << size;
    }
    EXPECT_EQ(stream.Finish(), grpc::OK);
    EXPECT_EQ(BlockingCall(stub, "/t/Unary", compression)
                  .Send(Counting(kLimit + 1))
                  .Finish(),
              grpc::RESOURCE_EXHAUSTED);
  }
}

TEST_P(TransportTest, StreamsTakeTurnsWhileOthersAreCancelled) {
  const std::string message = Counting(1 << 20);  // The gate holds two.
  std::vector<std::jthread> clients(8);
  for (int i = 0; i < std::ssize(clients); ++i) {
    clients[i] = std::jthread([&, i] {
      grpc::GenericStub stub = Connect();
      const auto compression = i % 2 ? GRPC_COMPRESS_GZIP : GRPC_COMPRESS_NONE;
      for (int round = 0; round < 4; ++round) {
        BlockingCall call(stub, "/t/Stream", compression);
        if (i < 4) {
          EXPECT_TRUE(call.Echoes(message));
          EXPECT_EQ(call.Finish(), grpc::OK);
        } else {
          const std::jthread canceller([&] {
            std::this_thread::sleep_for(round * 5ms);
            call.Cancel();
          });
          call.Send(message).Receive();
          call.Finish();
        }
      }
    });
  }
  clients.clear();
  EXPECT_TRUE(Eventually([&] {
    return metrics_.Scrape().find("\ntensord_backlog_bytes 0\n") !=
               std::string::npos &&
           budget_.reserved() == 0;
  }));
}

TEST_P(TransportTest, AHandlerLearnsThatItsCallerLeft) {
  grpc::GenericStub stub = Connect();
  BlockingCall call(stub, "/t/Hold");
  call.Send("x");
  const Exchange exchange = held_.get_future().get();
  call.Cancel();
  EXPECT_TRUE(Eventually(
      [&] { return exchange.caller().cancellation().requested.load(); }));
  EXPECT_EQ(call.Finish(), grpc::CANCELLED);
}

TEST_P(TransportTest, DrainingEndsStreamsAndFinishesTheRest) {
  grpc::GenericStub stub = Connect();
  BlockingCall watch(stub, "/grpc.health.v1.Health/Watch");
  EXPECT_EQ(watch.Send("").Receive(), "\x08\x02");
  transport_->SetServing(true);
  EXPECT_EQ(watch.Receive(), "\x08\x01");
  BlockingCall stream(stub, "/t/Stream");
  EXPECT_TRUE(stream.Echoes("x"));
  BlockingCall unary(stub, "/t/Hold");
  unary.Send("x");
  Exchange exchange = held_.get_future().get();

  transport_->Drain();
  EXPECT_EQ(stream.Receive(), std::nullopt);
  EXPECT_EQ(stream.Finish(), grpc::UNAVAILABLE);
  EXPECT_EQ(watch.Finish(), grpc::UNAVAILABLE);
  EXPECT_FALSE(transport_->IsDrained());
  exchange.Reply(Echo("y"));
  EXPECT_EQ(unary.Receive(), "\x0A\x01y");
  EXPECT_EQ(unary.Finish(), grpc::OK);
  EXPECT_TRUE(Eventually([&] { return transport_->IsDrained(); }));
}

TEST_P(TransportTest, CredentialsChangeOnlyTogether) {
  const std::shared_ptr<SSL_CTX> before = tls_.context();
  EXPECT_TRUE(tls_.Reload().ok());
  WriteIdentity({files_.certificate, stem_ + ".new"});
  EXPECT_FALSE(tls_.Reload().ok());
  EXPECT_EQ(tls_.context(), before);
  std::filesystem::rename(stem_ + ".new", files_.key);
  EXPECT_TRUE(tls_.Reload().ok());
  EXPECT_NE(tls_.context(), before);
}

}  // namespace
}  // namespace tensord::rpc
