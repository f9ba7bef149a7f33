#include "server/frontends/grpc/transport/reflection.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "base/quote.h"
#include "google/protobuf/descriptor.pb.h"
#include "grpc/health/v1/health.pb.h"
#include "grpc/reflection/v1/reflection.pb.h"
#include "grpcpp/support/status.h"

namespace tensord::rpc {
namespace {

using ::google::protobuf::DescriptorPool;
using ::google::protobuf::FileDescriptor;
using Request = grpc::reflection::v1::ServerReflectionRequest;
using Response = grpc::reflection::v1::ServerReflectionResponse;

void NotFound(std::string_view name, Response& response) {
  response.mutable_error_response()->set_error_code(
      grpc::StatusCode::NOT_FOUND);
  response.mutable_error_response()->set_error_message(
      absl::StrCat("there is no ", Quote(name)));
}

// The file comes first, and then those that it imports.
void Describe(const FileDescriptor* file, std::string_view name,
              Response& response) {
  if (file == nullptr) return NotFound(name, response);
  google::protobuf::FileDescriptorProto proto;
  file->CopyTo(&proto);
  file->CopyJsonNameTo(&proto);
  response.mutable_file_descriptor_response()->add_file_descriptor_proto(
      proto.SerializeAsString());
  for (int i = 0; i < file->dependency_count(); ++i) {
    Describe(file->dependency(i), name, response);
  }
}

absl::StatusOr<Response> Answer(
    const Request& request, const std::vector<const FileDescriptor*>& files) {
  const DescriptorPool& pool = *DescriptorPool::generated_pool();
  Response response;
  response.set_valid_host(request.host());
  *response.mutable_original_request() = request;
  switch (request.message_request_case()) {
    case Request::kListServices:
      for (const FileDescriptor* file : files) {
        response.mutable_list_services_response()->add_service()->set_name(
            file->service(0)->full_name());
      }
      break;
    case Request::kFileByFilename:
      Describe(pool.FindFileByName(request.file_by_filename()),
               request.file_by_filename(), response);
      break;
    case Request::kFileContainingSymbol:
      Describe(pool.FindFileContainingSymbol(request.file_containing_symbol()),
               request.file_containing_symbol(), response);
      break;
    case Request::kAllExtensionNumbersOfType:
      response.mutable_all_extension_numbers_response()->set_base_type_name(
          request.all_extension_numbers_of_type());
      break;
    default:
      NotFound("extension", response);
  }
  return response;
}

}  // namespace

void AddReflection(std::vector<const FileDescriptor*> files, Methods& methods) {
  files.push_back(grpc::health::v1::HealthCheckRequest::descriptor()->file());
  files.push_back(Request::descriptor()->file());
  Method method =
      SimpleMethod<Request>([files](const Request& request, const Caller&) {
        return Answer(request, files);
      });
  method.streams = true;
  methods["/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"] = method;
  methods["/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"] =
      method;
}

}  // namespace tensord::rpc
