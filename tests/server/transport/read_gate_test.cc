#include "server/frontends/grpc/transport/read_gate.h"

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/server/transport/bytes.h"

namespace tensord::rpc {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int64_t kMiB = 1 << 20;

// The gate holds 100 MiB, and the backlog 200. Sizes are in MiB.
class ReadGateTest : public testing::Test {
 protected:
  void Enter(int reader, int64_t size, bool patient = false) {
    std::shared_ptr<Inbox>& inbox = inboxes_[reader];
    if (inbox == nullptr) {
      inbox = std::make_shared<Inbox>(gate_.backlog());
      inbox->Subscribe([this, reader] { notified_.push_back(reader); });
      (void)inbox->Append(Bytes(Prefix(size * kMiB)));
    }
    gate_.Enter({inbox, size * kMiB, patient,
                 [this, reader](bool admitted) {
                   (admitted ? admitted_ : refused_).push_back(reader);
                 }},
                now_);
  }

  void Send(int reader, int64_t size) {
    while (size-- > 0) (void)inboxes_[reader]->Append(mebibyte_);
  }

  void Leave(int reader) { gate_.Leave(*inboxes_[reader], now_); }
  void Wait(Clock::duration time) { gate_.Sweep(now_ += time); }
  int64_t backlog() { return (gate_.backlog().reserved() + kMiB / 2) / kMiB; }

  const std::vector<uint8_t> mebibyte_ = std::vector<uint8_t>(kMiB);
  ReadGate gate_{800 * kMiB, 600 * kMiB};
  std::map<int, std::shared_ptr<Inbox>> inboxes_;
  Clock::time_point now_;
  std::vector<int> admitted_;
  std::vector<int> refused_;
  std::vector<int> notified_;

  void TearDown() override {
    while (!inboxes_.empty()) {
      Leave(inboxes_.begin()->first);
      inboxes_.erase(inboxes_.begin());
    }
    EXPECT_EQ(gate_.backlog().reserved(), 0);
  }
};

TEST_F(ReadGateTest, AdmitsInOrderWhatFits) {
  Enter(0, 60);
  Enter(1, 60);
  Enter(2, 10);
  EXPECT_THAT(admitted_, ElementsAre(0));
  Leave(0);
  EXPECT_THAT(admitted_, ElementsAre(0, 1, 2));
}

TEST_F(ReadGateTest, AMessageCountsUntilItIsFreed) {
  std::shared_ptr<void> kept = gate_.Keep(500 * kMiB);
  Enter(0, 50);
  Leave(0);
  Enter(1, 200);
  Wait({});
  EXPECT_THAT(admitted_, ElementsAre(0));
  kept = nullptr;
  Wait({});
  EXPECT_THAT(admitted_, ElementsAre(0, 1));
}

TEST_F(ReadGateTest, AReaderOverTheCapacityGoesAlone) {
  Enter(0, 200);
  Enter(1, 1);
  EXPECT_THAT(admitted_, ElementsAre(0));
}

TEST_F(ReadGateTest, AReaderThatLeavesIsNeverCalled) {
  Enter(0, 100);
  Enter(1, 100);
  Leave(1);
  Leave(0);
  EXPECT_THAT(admitted_, ElementsAre(0));
  EXPECT_THAT(refused_, IsEmpty());
  EXPECT_EQ(gate_.waiting(), 0);
}

TEST_F(ReadGateTest, ASlowSenderMovesToTheBacklog) {
  Enter(0, 100);
  Enter(1, 100);
  Send(0, 10);
  Wait(Clock::duration(ReadGate::kTurn) / 2);
  EXPECT_THAT(admitted_, ElementsAre(0));
  EXPECT_EQ(backlog(), 0);
  Send(0, 10);
  Wait(Clock::duration(ReadGate::kTurn) / 2);
  EXPECT_THAT(admitted_, ElementsAre(0, 1));
  EXPECT_EQ(backlog(), 20);
  Send(0, 10);
  EXPECT_EQ(backlog(), 30);
}

TEST_F(ReadGateTest, ASilentSenderMovesSooner) {
  Enter(0, 100);
  Enter(1, 100);
  Wait(ReadGate::kSilence);
  EXPECT_THAT(admitted_, ElementsAre(0, 1));
}

TEST_F(ReadGateTest, ASenderThatDelaysNobodyKeepsItsTurn) {
  Enter(0, 100);
  Send(0, 10);
  Wait(10 * ReadGate::kTurn);
  EXPECT_EQ(backlog(), 0);
}

TEST_F(ReadGateTest, AMessageThatHasArrivedKeepsItsTurn) {
  Enter(0, 100);
  Enter(1, 100, /*patient=*/true);
  Send(0, 100);
  Wait(ReadGate::kTurn);
  Wait(ReadGate::kTurn);
  EXPECT_THAT(admitted_, ElementsAre(0));
}

TEST_F(ReadGateTest, SilenceCountsOnlyIfAllAreSilent) {
  for (int reader = 0; reader < 3; ++reader) Enter(reader, 50);
  Send(1, 1);
  Wait(ReadGate::kSilence);
  EXPECT_THAT(admitted_, ElementsAre(0, 1));
}

TEST_F(ReadGateTest, StalledSendersTakeNoMoreThanTheBacklog) {
  for (int reader = 0; reader < 3; ++reader) Enter(reader, 150, true);
  Send(0, 140);
  Wait(ReadGate::kTurn);
  Send(1, 140);
  Wait(ReadGate::kSilence);
  Wait(ReadGate::kSilence);  // Too short, with so much in the backlog.
  EXPECT_THAT(admitted_, ElementsAre(0, 1));
  Wait(ReadGate::kLongSilence);
  EXPECT_THAT(admitted_, ElementsAre(0, 1, 2));
  EXPECT_EQ(backlog(), 140);
  EXPECT_THAT(notified_, ElementsAre(1));
  EXPECT_GT(inboxes_[1]->state().excess, 139 * kMiB);
}

TEST_F(ReadGateTest, DistantSendersMoveOnlyWhileTheirMessagesFit) {
  for (int reader = 0; reader < 4; ++reader) Enter(reader, 90, true);
  for (int i = 0; i < 5; ++i) Wait(ReadGate::kSilence);
  for (int round_trip = 0; round_trip < 90; ++round_trip) {
    ASSERT_THAT(admitted_, ElementsAre(0, 1, 2));
    for (int reader = 0; reader < 3; ++reader) Send(reader, 1);
    for (int i = 0; i < 10; ++i) Wait(ReadGate::kSilence);
  }
  EXPECT_EQ(backlog(), 180);
  EXPECT_THAT(notified_, IsEmpty());
}

TEST_F(ReadGateTest, ATrickleLosesItsTurnThoughItsMessageDoesNotFit) {
  Enter(0, 300);
  Enter(1, 100, /*patient=*/true);
  Send(0, 10);
  Wait(ReadGate::kTurn);
  EXPECT_THAT(admitted_, ElementsAre(0));
  (void)inboxes_[0]->Append(Bytes("x"));
  Wait(ReadGate::kTurn);
  EXPECT_THAT(admitted_, ElementsAre(0, 1));
}

TEST_F(ReadGateTest, ASecondTurnMayWaitInAFullBacklog) {
  const auto all = gate_.backlog().Reserve(gate_.backlog().capacity());
  Enter(0, 10);
  Enter(1, 50);
  Send(0, 10);
  Enter(0, 90);
  EXPECT_EQ(backlog(), 210);
  EXPECT_THAT(notified_, IsEmpty());
}

TEST(ReadGate, HasABacklogThoughOneMessageMayTakeTheBudget) {
  EXPECT_EQ(ReadGate(800 * kMiB, 801 * kMiB).backlog().capacity(), 16 * kMiB);
  EXPECT_EQ(ReadGate(16 * kMiB, 17 * kMiB).backlog().capacity(), 2 * kMiB);
}

TEST_F(ReadGateTest, RefusesNewcomersToALongQueueAndThoseWhoWaitTooLong) {
  Enter(0, 100);
  Send(0, 100);
  Enter(1, 100, /*patient=*/true);
  Enter(2, 100);
  Wait(ReadGate::kCongested);
  Enter(3, 100);
  Enter(4, 100, /*patient=*/true);
  EXPECT_THAT(refused_, ElementsAre(3));
  Wait(ReadGate::kLongestWait);
  EXPECT_THAT(refused_, ElementsAre(3, 2));
  Leave(0);
  Leave(1);
  EXPECT_THAT(admitted_, ElementsAre(0, 1, 4));
}

TEST_F(ReadGateTest, AQueueOfSilentSendersRefusesNoNewcomer) {
  for (int reader = 0; reader < 3; ++reader) Enter(reader, 100);
  Wait(ReadGate::kCongested);
  Enter(3, 100);
  Wait(ReadGate::kSilence);
  Wait(ReadGate::kSilence);
  EXPECT_THAT(admitted_, ElementsAre(0, 1, 2, 3));
}

TEST_F(ReadGateTest, ASecondTurnComesFirstAndWaitsInTheBacklog) {
  Enter(0, 10);
  Enter(1, 50);
  Enter(2, 50);
  Send(0, 10);
  Enter(0, 90);
  EXPECT_THAT(admitted_, ElementsAre(0, 1));
  EXPECT_EQ(backlog(), 10);
  Leave(1);
  EXPECT_THAT(admitted_, ElementsAre(0, 1, 0));
  EXPECT_EQ(backlog(), 0);
}

}  // namespace
}  // namespace tensord::rpc
