#include "client/cli/load/shared_region.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <random>

#include "absl/status/status_macros.h"
#include "client/cpp/wire.h"
#include "inference/inference.pb.h"

namespace tensord::client::load {
namespace {

constexpr size_t kAlignment = 64;

}  // namespace

// Not the process id, which repeats among containers that share their memory.
SharedRegion::SharedRegion(Client client)
    : client_(std::move(client)),
      name_(absl::StrCat("/tensorctl-", absl::Hex(std::random_device()()))) {}

absl::StatusOr<std::shared_ptr<SharedRegion>> SharedRegion::Create(
    const Client& client, const InferRequest& request,
    const std::vector<NamedTensor>& outputs) {
  std::shared_ptr<SharedRegion> region(new SharedRegion(client));
  const auto place = [&](const Tensor& tensor, auto& parameters) {
    const size_t offset = region->size_, size = tensor.bytes().size();
    parameters["shared_memory_region"].set_string_param(region->name_);
    parameters["shared_memory_offset"].set_int64_param(offset);
    parameters["shared_memory_byte_size"].set_int64_param(size);
    region->size_ += (size / kAlignment + 1) * kAlignment;
    return Placed{tensor, offset};
  };
  inference::ModelInferRequest message = wire::WithoutElements(request);
  std::vector<Placed> inputs(request.inputs.size());
  for (int i = 0; i < message.inputs_size(); ++i) {
    inputs[i] = place(request.inputs[i].tensor,
                      *message.mutable_inputs(i)->mutable_parameters());
  }
  for (const auto& [name, tensor] : outputs) {
    auto& output = *message.add_outputs();
    output.set_name(name);
    region->outputs_.push_back(place(tensor, *output.mutable_parameters()));
  }
  region->message_ = message.SerializeAsCord();

  ABSL_RETURN_IF_ERROR(region->Map());
  for (const auto& [tensor, offset] : inputs) {
    std::ranges::copy(tensor.bytes(), region->memory_ + offset);
  }
  region->TakeOutputs();
  ABSL_RETURN_IF_ERROR(region->Register());
  return region;
}

absl::Status SharedRegion::Map() {
  const int file = shm_open(name_.c_str(), O_RDWR | O_CREAT | O_EXCL, 0600);
  if (file < 0) return absl::ErrnoToStatus(errno, "shared memory");
  // Unlike ftruncate, this fails at once if there is no room.
  int error = posix_fallocate(file, 0, size_);
  if (error == 0) {
    void* memory =
        mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED) {
      error = errno;
    } else {
      memory_ = static_cast<char*>(memory);
    }
  }
  close(file);
  return absl::ErrnoToStatus(error, "shared memory");
}

absl::Status SharedRegion::Register() {
  inference::SystemSharedMemoryRegisterRequest request;
  request.set_name(name_);
  request.set_key(name_);
  request.set_byte_size(size_);
  const auto reply = client_.channel().Call(
      wire::InferenceMethod("SystemSharedMemoryRegister"),
      request.SerializeAsCord(), {});
  registered_ = reply.ok();
  return reply.status();
}

SharedRegion::~SharedRegion() {
  if (registered_) {
    inference::SystemSharedMemoryUnregisterRequest request;
    request.set_name(name_);
    client_.channel()
        .Call(wire::InferenceMethod("SystemSharedMemoryUnregister"),
              request.SerializeAsCord(), {})
        .IgnoreError();  // A server that has gone holds nothing.
  }
  if (memory_ != nullptr) munmap(memory_, size_);
  shm_unlink(name_.c_str());
}

bool SharedRegion::TakeOutputs() {
  bool same = true;
  for (const auto& [tensor, offset] : outputs_) {
    const std::string_view want = tensor.bytes();
    same &= want == std::string_view(memory_ + offset, want.size());
    std::ranges::transform(want, memory_ + offset, std::bit_not<char>());
  }
  return same;
}

}  // namespace tensord::client::load
