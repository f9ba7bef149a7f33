#include "server/frontends/grpc/transport/inbox.h"

#include <string>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "tests/server/transport/bytes.h"

namespace tensord::rpc {
namespace {

TEST(Inbox, FindsTheMessagesHoweverTheBytesAreCut) {
  const std::vector<uint32_t> sizes = {0, 0, 1, 300, 5, 0, 70};
  std::string stream;
  for (const uint32_t size : sizes) {
    stream += Prefix(size, /*compressed=*/size == 5) + std::string(size, '\1');
  }
  MemoryBudget backlog(0);
  for (size_t step = 1; step <= stream.size(); ++step) {
    Inbox inbox(backlog);
    std::vector<uint32_t> found;
    for (size_t at = 0; at < stream.size(); at += step) {
      (void)inbox.Append(Bytes(stream).subspan(at, step));
      for (; inbox.state().arrived; inbox.Pop()) {
        const MessagePrefix next = *inbox.state().next;
        EXPECT_EQ(next.compressed, next.size == 5);
        found.push_back(next.size);
      }
    }
    ASSERT_EQ(found, sizes) << "in steps of " << step;
  }
}

TEST(Inbox, HasNewsOnlyWhenItsReaderMightBeWaiting) {
  MemoryBudget backlog(0);
  Inbox inbox(backlog);
  inbox.Subscribe([] {});
  EXPECT_FALSE(inbox.Append(Bytes(Prefix(2).substr(0, 4))));
  EXPECT_TRUE(inbox.Append(Bytes("\2")));
  EXPECT_FALSE(inbox.Append(Bytes("ab" + Prefix(0))));
  inbox.Pop();
  inbox.Pop();
  EXPECT_TRUE(inbox.Close());
}

TEST(Inbox, ChargesWhatNoTurnCovers) {
  MemoryBudget backlog(1 << 20);
  Inbox inbox(backlog);
  const std::string message = Prefix(9995) + std::string(9995, 'x');
  (void)inbox.Append(Bytes(message + message));
  EXPECT_EQ(backlog.reserved(), 20000 - Inbox::kFreeBytes);
  inbox.BeginTurn();
  EXPECT_EQ(backlog.reserved(), 10000 - Inbox::kFreeBytes);
  inbox.Pop();
  EXPECT_EQ(backlog.reserved(), 10000 - Inbox::kFreeBytes);
  inbox.Pop();
  EXPECT_EQ(backlog.reserved(), 0);
}

TEST(Inbox, AMessageThatLostItsTurnMayNotOverdraw) {
  MemoryBudget backlog(0);
  Inbox inbox(backlog);
  inbox.Subscribe([] {});
  (void)inbox.Append(Bytes(Prefix(1 << 20) + std::string(kStreamWindow, 'x')));
  EXPECT_EQ(inbox.state().excess, 0);
  inbox.BeginTurn();
  EXPECT_TRUE(inbox.EndTurn());
  EXPECT_EQ(inbox.state().excess,
            MessagePrefix::kBytes + kStreamWindow - Inbox::kFreeBytes);
}

TEST(Inbox, AnOverdrawnBacklogStillTakesAHealthCheck) {
  MemoryBudget backlog(0);
  const auto all = backlog.Reserve(Inbox::kOverdraft, Inbox::kOverdraft);
  Inbox inbox(backlog);
  (void)inbox.Append(Bytes(Prefix(100) + std::string(100, 'x')));
  EXPECT_EQ(inbox.state().excess, 0);
  (void)inbox.Append(Bytes(Prefix(2000) + std::string(2000, 'x')));
  EXPECT_GT(inbox.state().excess, 0);
}

}  // namespace
}  // namespace tensord::rpc
