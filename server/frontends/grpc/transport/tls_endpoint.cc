#include "server/frontends/grpc/transport/tls_endpoint.h"

#include <grpc/slice.h>
#include <openssl/bio.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/base/thread_annotations.h"
#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"

namespace tensord::rpc {
namespace {

// A long write is encrypted this much at a time, so that it is not held twice.
constexpr size_t kMaxCiphertextBytes = 256 << 10;

struct Ciphertext {
  SliceBuffer received;
  SliceBuffer to_send;
};

// Lets OpenSSL take from and add to `ciphertext`.
BIO* NewBio(Ciphertext& ciphertext) {
  static const BIO_METHOD* const kMethod = [] {
    BIO_METHOD* method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "slices");
    BIO_meth_set_read_ex(
        method, [](BIO* bio, char* out, size_t size, size_t* count) -> int {
          auto& bytes = static_cast<Ciphertext*>(BIO_get_data(bio))->received;
          *count = std::min(size, bytes.Length());
          bytes.MoveFirstNBytesIntoBuffer(*count, out);
          BIO_clear_retry_flags(bio);
          if (*count == 0) BIO_set_retry_read(bio);
          return *count > 0;
        });
    BIO_meth_set_write_ex(
        method, [](BIO* bio, const char* in, size_t size, size_t* count) {
          static_cast<Ciphertext*>(BIO_get_data(bio))
              ->to_send.Append(Slice::FromCopiedBuffer(in, size));
          *count = size;
          return 1;
        });
    BIO_meth_set_ctrl(method, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH;
    });
    return method;
  }();
  BIO* bio = BIO_new(kMethod);
  BIO_set_data(bio, &ciphertext);
  BIO_set_init(bio, 1);
  return bio;
}

absl::Status TlsFailure() {
  const char* const reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return absl::UnavailableError(
      absl::StrCat("TLS: ", reason == nullptr ? "closed" : reason));
}

void LogFailedHandshake(const SSL& ssl, const absl::Status& failure) {
  const auto verdict = SSL_get_verify_result(&ssl);
  LOG_EVERY_N_SEC(WARNING, 1)
      << "a handshake failed: " << failure.message()
      << (verdict == X509_V_OK
              ? ""
              : absl::StrCat(": ", X509_verify_cert_error_string(verdict)));
}

class TlsFilter final : public EndpointFilter,
                        public std::enable_shared_from_this<TlsFilter> {
 public:
  TlsFilter(std::unique_ptr<Endpoint> socket, SSL_CTX& context)
      : socket_(std::move(socket)), ssl_(SSL_new(&context), SSL_free) {
    BIO* const bio = NewBio(ciphertext_);
    SSL_set_bio(ssl_.get(), bio, bio);
    SSL_set_accept_state(ssl_.get());
  }

  // gRPC has the same limit, but puts off closing until its first write has
  // ended, and that waits for the handshake.
  void LimitHandshake() {
    const absl::MutexLock lock(mutex_);
    timer_ = engine_->RunAfter(kHandshakeTimeout, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->Close();
    });
  }

  bool Read(Callback done, SliceBuffer* bytes, Endpoint::ReadArgs) override {
    bytes->Clear();
    const absl::MutexLock lock(mutex_);
    read_ = {std::move(done), bytes};
    Advance();
    Post(TakeFinishedWrite());
    return SucceededNow(TakeFinishedRead());
  }

  bool Write(Callback done, SliceBuffer* bytes, Endpoint::WriteArgs) override {
    const absl::MutexLock lock(mutex_);
    write_ = {std::move(done), bytes};
    Advance();
    Post(TakeFinishedRead());
    return SucceededNow(TakeFinishedWrite());
  }

  void Close() override {
    std::unique_ptr<Endpoint> socket;  // Destroyed outside the lock.
    const absl::MutexLock lock(mutex_);
    socket_.swap(socket);
    CancelTimer();
    status_.Update(absl::UnavailableError("the connection has closed"));
    Post(TakeFinishedRead());
    Post(TakeFinishedWrite());
  }

 private:
  // A read or write of the layer above. There is none if `done` is null.
  struct Operation {
    Callback done;
    SliceBuffer* plaintext = nullptr;
    absl::Status result;
  };

  void CancelTimer() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (timer_) engine_->Cancel(*std::exchange(timer_, std::nullopt));
  }

  void Post(Operation finished) {
    if (finished.done == nullptr) return;
    engine_->Run([finished = std::move(finished)]() mutable {
      finished.done(finished.result);
    });
  }

  bool SucceededNow(Operation finished) {
    if (finished.done != nullptr && finished.result.ok()) return true;
    Post(std::move(finished));
    return false;
  }

  Operation TakeFinishedRead() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (read_.done == nullptr) return {};
    if (read_.plaintext->Length() == 0) {
      if (status_.ok()) return {};
      read_.result = status_;
    }
    return std::exchange(read_, {});
  }

  Operation TakeFinishedWrite() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (write_.done == nullptr ||
        (status_.ok() && (sending_ || write_.plaintext->Length() > 0))) {
      return {};
    }
    write_.result = status_;
    return std::exchange(write_, {});
  }

  // Moves bytes both ways until it must wait for the socket.
  void Advance() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    while (read_.done != nullptr && !receiving_ && status_.ok()) {
      Decrypt(*read_.plaintext);
      if (read_.plaintext->Length() > 0 || !status_.ok()) break;
      receiving_ = !socket_->Read(Resume(&TlsFilter::receiving_),
                                  &ciphertext_.received, {});
    }
    // A failure sends no alert, which gRPC's clients would call corrupt data.
    while (!sending_ && status_.ok()) {
      if (write_.done != nullptr) Encrypt(*write_.plaintext);
      in_flight_.Clear();
      in_flight_.Swap(ciphertext_.to_send);
      if (in_flight_.Length() == 0) break;
      sending_ = !socket_->Write(Resume(&TlsFilter::sending_), &in_flight_, {});
    }
  }

  // The callback of the socket's read or write, which clears `busy`.
  Callback Resume(bool TlsFilter::* busy) {
    return [self = shared_from_this(), busy](const absl::Status& status) {
      TlsFilter& filter = *self;
      absl::ReleasableMutexLock lock(filter.mutex_);
      filter.*busy = false;
      filter.status_.Update(status);
      filter.Advance();
      std::array finished = {filter.TakeFinishedWrite(),
                             filter.TakeFinishedRead()};
      lock.Release();
      for (Operation& operation : finished) {
        if (operation.done != nullptr) operation.done(operation.result);
      }
    };
  }

  // Uses up all that has been received.
  void Decrypt(SliceBuffer& plaintext) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    ERR_clear_error();
    char byte = 0;
    int result = 0;
    // A peek opens the next record, so that its size is known.
    while ((result = SSL_peek(ssl_.get(), &byte, 1)) > 0) {
      const int size = SSL_pending(ssl_.get());
      grpc_slice record = grpc_slice_malloc(size);
      SSL_read(ssl_.get(), GRPC_SLICE_START_PTR(record), size);
      plaintext.Append(Slice(record));
    }
    established_ = SSL_is_init_finished(ssl_.get());
    if (established_) CancelTimer();
    if (SSL_get_error(ssl_.get(), result) != SSL_ERROR_WANT_READ) {
      status_ = TlsFailure();
      if (timer_) LogFailedHandshake(*ssl_, status_);
    }
  }

  void Encrypt(SliceBuffer& plaintext) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
    while (established_ && status_.ok() && plaintext.Length() > 0 &&
           ciphertext_.to_send.Length() < kMaxCiphertextBytes) {
      const int size = std::min(record.size(), plaintext.Length());
      plaintext.MoveFirstNBytesIntoBuffer(size, record.data());
      if (SSL_write(ssl_.get(), record.data(), size) != size) {
        status_ = TlsFailure();
      }
    }
  }

  const std::shared_ptr<EventEngine> engine_ = GetDefaultEventEngine();
  absl::Mutex mutex_;
  std::unique_ptr<Endpoint> socket_ ABSL_GUARDED_BY(mutex_);  // Until Close().
  Ciphertext ciphertext_ ABSL_GUARDED_BY(mutex_);
  SliceBuffer in_flight_ ABSL_GUARDED_BY(mutex_);
  const std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
  Operation read_ ABSL_GUARDED_BY(mutex_);
  Operation write_ ABSL_GUARDED_BY(mutex_);
  // Runs until the handshake has ended.
  std::optional<EventEngine::TaskHandle> timer_ ABSL_GUARDED_BY(mutex_);
  bool established_ ABSL_GUARDED_BY(mutex_) = false;
  bool receiving_ ABSL_GUARDED_BY(mutex_) = false;
  bool sending_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);  // The first failure.
};

}  // namespace

std::unique_ptr<Endpoint> WithTls(std::unique_ptr<Endpoint> socket,
                                  SSL_CTX& context) {
  const Endpoint& addresses = *socket;
  auto filter = std::make_shared<TlsFilter>(std::move(socket), context);
  filter->LimitHandshake();
  return AsEndpoint(std::move(filter), addresses);
}

}  // namespace tensord::rpc
