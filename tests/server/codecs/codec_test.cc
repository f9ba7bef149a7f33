// The codec that is written by hand, against the one that Protobuf generates.

#include "server/frontends/grpc/native/codec.h"

#include <algorithm>
#include <random>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "server/frontends/grpc/wire/reader.h"
#include "server/frontends/grpc/wire/writer.h"
#include "tensord/v1/tensord.pb.h"

namespace tensord::rpc::native {
namespace {

wire::Slices Cut(const std::string& bytes, size_t piece) {
  wire::Slices slices;
  for (size_t at = 0; at < bytes.size(); at += piece) {
    slices.emplace_back(&bytes[at], std::min(piece, bytes.size() - at));
  }
  return slices;
}

// Any subset of the fields, so that several in a row overwrite and append.
v1::RunRequest RandomRequest(std::mt19937& random) {
  v1::RunRequest request;
  if (random() % 2) request.set_id(std::string(random() % 200, 'i'));
  if (random() % 2) request.set_return_values(true);
  if (random() % 2) request.mutable_input()->set_dtype(v1::UINT8);
  if (random() % 2) request.mutable_input()->add_shape(random());
  if (random() % 2) request.add_steps()->mutable_pad()->add_begin(-1);
  if (random() % 2) {
    std::string data(random() % 1000, 0);
    std::ranges::generate(data, [&] { return random(); });
    request.mutable_input()->set_data(data);
  }
  return request;
}

TEST(Codec, ReadsMergedMessagesInAnyPiecesAsProtobufDoes) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    std::string bytes;
    for (int part = 0; part <= trial % 3; ++part) {
      bytes += RandomRequest(random).SerializeAsString();
    }
    v1::RunRequest want;
    ASSERT_TRUE(want.ParseFromString(bytes));

    const wire::Slices slices = Cut(bytes, 1 + random() % 300);
    wire::HeaderAllowance allowance;
    Request request;
    ASSERT_TRUE(Decode(wire::View(slices), allowance, request).ok());
    v1::RunRequest got;
    ASSERT_TRUE(got.ParseFromString(request.recipe));
    got.set_id(request.id);
    got.set_return_values(request.return_values);
    std::string data(want.input().data().size(), 0);
    const TensorType type = {DType::kUint8, {std::ssize(data)}};
    ASSERT_TRUE(request.CheckElements(type).ok());
    ASSERT_TRUE(
        request.ReadElements(type, reinterpret_cast<std::byte*>(data.data()))
            .ok());
    got.mutable_input()->set_data(data);
    want.mutable_input();  // An absent input and an empty one mean the same.
    EXPECT_EQ(got.SerializeAsString(), want.SerializeAsString()) << trial;
  }
}

TEST(Codec, RefusesExactlyThePrefixesThatProtobufRefuses) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 20; ++trial) {
    std::string bytes = RandomRequest(random).SerializeAsString();
    for (; !bytes.empty(); bytes.pop_back()) {
      const wire::Slices slices = Cut(bytes, 7);
      wire::HeaderAllowance allowance;
      Request request;
      EXPECT_EQ(Decode(wire::View(slices), allowance, request).ok(),
                v1::RunRequest().ParseFromString(bytes));
    }
  }
}

TEST(Codec, WritesWhatProtobufWrites) {
  for (const size_t size : {1, 127, 128, 16383, 16384, 3 << 20}) {
    const std::string data(size, 'x');
    v1::RunResponse want;
    want.set_id("id");
    wire::Writer response(want);
    want.mutable_output()->set_dtype(v1::INT8);
    wire::Writer output(want.output());
    want.mutable_output()->set_data(data);
    output.Add(v1::Tensor::kDataFieldNumber, data);
    response.Add(v1::RunResponse::kOutputFieldNumber, std::move(output));

    const wire::Slices slices = std::move(response).Finish();
    std::string got;
    wire::View(slices).AppendTo(got);
    EXPECT_EQ(got, want.SerializeAsString());
  }
}

}  // namespace
}  // namespace tensord::rpc::native
