// Tensors, and the .npy format. tests/e2e has files that NumPy itself wrote.

#include "client/cpp/tensor.h"

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "client/cpp/npy.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/status_matchers.h"

namespace tensord::client {
namespace {

using test::IsOk;
using test::IsOkAndHolds;
using test::StatusIs;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

std::string NpyFile(const std::string& header, const std::string& elements) {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) +
         '\0' + header + elements;
}

std::string Header(const std::string& descr, const std::string& shape) {
  return "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape +
         "}";
}

TEST(Tensor, KeepsTheMemoryOfAVector) {
  std::vector<float> values(6, 1.5F);
  const void* memory = values.data();
  const Tensor tensor = *Tensor::FromVector({2, 3}, std::move(values));
  EXPECT_EQ(static_cast<const void*>(tensor.bytes().data()), memory);
  EXPECT_EQ(ToString(tensor.type()), "float32[2, 3]");
  EXPECT_THAT(tensor.elements<int32_t>().status(),
              StatusIs(kInvalid, "the elements are float32, not int32"));
}

TEST(Tensor, RefusesShapesThatItsElementsDoNotFill) {
  EXPECT_THAT(Tensor::FromBytes({DType::kInt16, {3}}, "12345").status(),
              StatusIs(kInvalid, "int16[3] takes 6 bytes, not 5"));
  EXPECT_THAT(ByteSize({DType::kInt8, {-1}}),
              StatusIs(kInvalid, HasSubstr("negative")));
  EXPECT_THAT(ByteSize({DType::kInt8, {0, 1LL << 32, 1LL << 32}}),
              StatusIs(kInvalid, HasSubstr("2^56")));
}

TEST(Npy, ReadsBackEveryTypeAndRank) {
  for (const DTypeInfo& info : kDTypes) {
    for (const Shape& shape : {Shape{}, Shape{3}, Shape{2, 0}, Shape(64, 1)}) {
      const TensorType type = {info.dtype, shape};
      const std::string header = NpyHeader(type);
      const std::string elements(*ByteSize(type), '\1');
      const auto read =
          ParseNpy(header + elements, {.opaque_is_bfloat16 = true});
      ASSERT_THAT(read.status(), IsOk()) << header;
      EXPECT_EQ(header.size() % 64, 0);
      EXPECT_EQ(read->type(), type);
      EXPECT_EQ(read->bytes(), elements);
    }
  }
}

TEST(Npy, ReadsBigEndianFortranOrderFromPython2) {
  const auto read = ParseNpy(
      NpyFile("{'descr': '>u2', 'fortran_order': True, 'shape': (2L, 3L), }",
              std::string("\0\1\0\4\0\2\0\5\0\3\0\6", 12)));
  ASSERT_THAT(read.status(), IsOk());
  EXPECT_THAT(read->elements<uint16_t>(),
              IsOkAndHolds(ElementsAre(1, 2, 3, 4, 5, 6)));
}

TEST(Npy, SaysTruncatedWhereverAFileIsCut) {
  const std::string file = NpyHeader({DType::kInt16, {2}}) + "abcd";
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_THAT(ParseNpy(file.substr(0, size)).status(),
                StatusIs(kInvalid, HasSubstr("truncated")))
        << size;
  }
}

TEST(Npy, NamesWhatItCannotRead) {
  const std::pair<std::string, std::string> cases[] = {
      {"PK\3\4", ".npz archive"},
      {"hello, world", "not a .npy file"},
      {NpyFile(Header("'|O'", "()"), ""), "Python objects"},
      {NpyFile(Header("'<c8'", "()"), ""), "complex numbers"},
      {NpyFile(Header("'<V2'", "()"), "ab"), "bfloat16"},
      {NpyFile(Header("[('a', '<f4')]", "()"), ""), "structured"},
      {NpyFile(Header("'|u1'", "(1,)"), "ab"), "not just one array"},
      {NpyFile(Header("'|u1'", "(-1,)"), ""), "negative"},
      {NpyFile(Header("'|u1'", "(1000000000000,)"), ""), "truncated"},
      {NpyFile("{'descr': '|u1'}", ""), "needs descr, fortran_order and shape"},
  };
  for (const auto& [file, cause] : cases) {
    EXPECT_THAT(ParseNpy(file).status(), StatusIs(kInvalid, HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace tensord::client
