#include "server/frontends/grpc/transport/inflate.h"

#include <zlib.h>

#include <string>

#include "gtest/gtest.h"
#include "tests/server/transport/bytes.h"

namespace tensord::rpc {
namespace {

std::string Compress(std::string text, bool gzip) {
  z_stream stream = {};
  deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
               MAX_WBITS + (gzip ? 16 : 0), 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<uint8_t*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = reinterpret_cast<uint8_t*>(packed.data());
  stream.avail_out = packed.size();
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

wire::Slices Sliced(const std::string& text, size_t step = 7) {
  wire::Slices slices;
  for (size_t at = 0; at < text.size(); at += step) {
    slices.emplace_back(text.substr(at, step));
  }
  return slices;
}

class InflateTest : public testing::TestWithParam<bool> {};
INSTANTIATE_TEST_SUITE_P(GzipOrNot, InflateTest, testing::Bool());

TEST_P(InflateTest, RestoresAMessageOfUpToTheLimit) {
  for (const int size : {0, 1, 5000, 256 << 10, (512 << 10) + 1}) {
    for (const std::string& text : {Counting(size), std::string(size, '\0')}) {
      const wire::Slices packed = Sliced(Compress(text, GetParam()));
      EXPECT_GE(MaxInflatedSize(packed, 1 << 30), size);
      const absl::StatusOr<wire::Slices> inflated = Inflate(packed, size);
      ASSERT_TRUE(inflated.ok()) << inflated.status();
      EXPECT_TRUE(Joined(*inflated) == text);
      if (size == 0) continue;
      EXPECT_TRUE(
          absl::IsResourceExhausted(Inflate(packed, size - 1).status()));
    }
  }
}

TEST_P(InflateTest, RefusesDamage) {
  const std::string packed = Compress(Counting(300), GetParam());
  for (size_t size = 0; size < packed.size(); ++size) {
    EXPECT_FALSE(Inflate(Sliced(packed.substr(0, size)), 1000).ok()) << size;
  }
  EXPECT_FALSE(Inflate(Sliced(packed + packed), 1000).ok());
  EXPECT_FALSE(Inflate(Sliced(Counting(300)), 1000).ok());
}

TEST(Inflate, HoldsGzipToTheSizeThatItStates) {
  std::string packed = Compress(std::string(1 << 20, '\0'), /*gzip=*/true);
  EXPECT_EQ(MaxInflatedSize(Sliced(packed), 1 << 30), 1 << 20);
  packed.replace(packed.size() - 4, 4, std::string{9, 0, 0, 0});
  EXPECT_EQ(MaxInflatedSize(Sliced(packed), 1 << 30), 9);
  EXPECT_TRUE(absl::IsInternal(Inflate(Sliced(packed), 1 << 30).status()));
}

}  // namespace
}  // namespace tensord::rpc
