#include "server/frontends/grpc/transport/read_gate.h"

#include <array>
#include <chrono>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tensord::rpc {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Patience = ReadGate::Patience;

class ReadGateTest : public testing::Test {
 protected:
  void Enter(int reader, int64_t bytes, Patience patience = Patience::kSome) {
    gate_.Enter({&ids_[reader], bytes, patience,
                 [this, reader](bool admitted) {
                   (admitted ? admitted_ : refused_).push_back(reader);
                 }},
                now_);
  }
  void Leave(int reader) { gate_.Leave(&ids_[reader], now_); }

  // Lets time pass, with or without bytes arriving.
  void Wait(Clock::duration time, bool arriving = true) {
    gate_.Sweep(now_ += time, heap_ += arriving ? 1 << 20 : 0);
  }

  ReadGate gate_{100};
  std::array<char, 8> ids_ = {};
  Clock::time_point now_;
  int64_t heap_ = 0;
  std::vector<int> admitted_;
  std::vector<int> refused_;
};

TEST_F(ReadGateTest, AdmitsInOrderWhatFits) {
  Enter(0, 60);
  Enter(1, 60);
  Enter(2, 10);
  EXPECT_THAT(admitted_, ElementsAre(0));
  Leave(0);
  EXPECT_THAT(admitted_, ElementsAre(0, 1, 2));
}

TEST_F(ReadGateTest, AReaderOverTheCapacityGoesAlone) {
  Enter(0, 500);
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

TEST_F(ReadGateTest, ASlowSenderStopsCounting) {
  Enter(0, 100);
  Enter(1, 100);
  Wait(Clock::duration(ReadGate::kTurn) / 2);
  EXPECT_THAT(admitted_, ElementsAre(0));
  Wait(Clock::duration(ReadGate::kTurn) / 2);
  EXPECT_THAT(admitted_, ElementsAre(0, 1));
}

TEST_F(ReadGateTest, ASilentSenderStopsCountingSooner) {
  Enter(0, 100);
  Enter(1, 100);
  Wait(ReadGate::kSilence, /*arriving=*/false);
  EXPECT_THAT(admitted_, ElementsAre(0, 1));
}

TEST_F(ReadGateTest, SilenceAdmitsNobodyWhileWhatArrivedFillsTheGate) {
  Enter(0, 100);
  Enter(1, 100);
  Wait(Clock::duration::zero(), /*arriving=*/false);
  Wait(ReadGate::kSilence);
  Wait(ReadGate::kSilence, /*arriving=*/false);
  EXPECT_THAT(admitted_, ElementsAre(0));
}

TEST_F(ReadGateTest, RefusesByPatience) {
  Enter(0, 100);
  Enter(1, 100);
  Enter(2, 100);
  Enter(3, 100);
  Enter(4, 100, Patience::kEndless);
  Wait(ReadGate::kCongested);
  Enter(5, 100, Patience::kNone);
  EXPECT_THAT(refused_, ElementsAre(5));
  Wait(ReadGate::kLongestWait);
  EXPECT_THAT(refused_, ElementsAre(5, 2, 3));
  Leave(1);
  EXPECT_THAT(admitted_, ElementsAre(0, 1, 4));
}

TEST(PeerSizes, AGuessRisesAtOnceAndFallsSlowly) {
  PeerSizes sizes;
  EXPECT_EQ(sizes.Guess("a"), std::nullopt);
  sizes.Learn("a", 800);
  EXPECT_EQ(sizes.Guess("a"), 800);
  sizes.Learn("a", 1);
  EXPECT_EQ(sizes.Guess("a"), 700);
  EXPECT_EQ(sizes.Guess("b"), std::nullopt);
}

}  // namespace
}  // namespace tensord::rpc
