#include "server/media/text/subwords.h"

#include <algorithm>
#include <iterator>
#include <queue>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/quote.h"
#include "base/status.h"
#include "server/media/text/unicode.h"

namespace tensord::media {
namespace {

size_t NextBoundary(std::string_view word, size_t at) {
  do {
    ++at;
  } while (at < word.size() && IsContinuation(word[at]));
  return at;
}

size_t LongestPiece(const Vocabulary& vocabulary) {
  size_t longest = 0;
  for (const auto& [piece, id] : vocabulary)
    longest = std::max(longest, piece.size());
  return longest;
}

// Appends nothing, and returns false, unless every byte has a token.
bool SpellBytes(const Vocabulary& vocabulary, std::string_view text,
                TokenIds& ids) {
  const size_t before = ids.size();
  for (const uint8_t byte : text) {
    const auto found = vocabulary.find(absl::StrFormat("<0x%02X>", byte));
    if (found == vocabulary.end()) {
      ids.resize(before);
      return false;
    }
    ids.push_back(found->second);
  }
  return true;
}

bool AppendWordPieces(const WordPieceModel& model, std::string_view word,
                      TokenIds& ids) {
  if (std::ssize(word) - std::ranges::count_if(word, IsContinuation) >
      model.max_characters)
    return false;
  std::string piece;
  for (size_t start = 0; start < word.size();) {
    piece = absl::StrCat(start == 0 ? "" : model.prefix, word.substr(start));
    size_t end = word.size();
    auto found = model.vocabulary.find(piece);
    while (found == model.vocabulary.end()) {
      do {
        piece.pop_back();
        --end;
      } while (end > start && IsContinuation(word[end]));
      if (end == start) return false;
      found = model.vocabulary.find(piece);
    }
    ids.push_back(found->second);
    start = end;
  }
  return true;
}

class UnigramSearch {
 public:
  explicit UnigramSearch(UnigramModel model)
      : model_(std::move(model)),
        longest_(LongestPiece(model_.vocabulary)),
        unknown_score_(std::ranges::min(model_.scores) - kUnknownPenalty) {}

  void operator()(std::string_view word, TokenIds& ids) const {
    const std::vector<Path> best = Search(word);
    std::vector<size_t> ends;  // From the last piece back.
    for (size_t end = word.size(); end > 0; end = best[end].start) {
      const bool fuses = !ends.empty() && best[end].id == model_.unknown &&
                         best[ends.back()].id == model_.unknown;
      if (!fuses) ends.push_back(end);
    }
    for (size_t start = 0; !ends.empty();
         start = ends.back(), ends.pop_back()) {
      const TokenId id = best[ends.back()].id;
      if (id != model_.unknown || !model_.byte_fallback ||
          !SpellBytes(model_.vocabulary,
                      word.substr(start, ends.back() - start), ids)) {
        ids.push_back(id);
      }
    }
  }

 private:
  static constexpr double kUnknownPenalty = 10;

  // The best way to a position, by its last piece.
  struct Path {
    double score = 0;
    size_t start = 0;
    TokenId id = -1;
  };

  std::vector<Path> Search(std::string_view word) const {
    std::vector<Path> best(word.size() + 1);
    for (size_t start = 0; start < word.size();
         start = NextBoundary(word, start)) {
      const auto offer = [&](size_t end, TokenId id, double score) {
        score += best[start].score;
        if (best[end].id < 0 || score > best[end].score)
          best[end] = {score, start, id};
      };
      const size_t next = NextBoundary(word, start);
      for (size_t end = next;
           end <= word.size() && (end == next || end - start <= longest_);
           end = NextBoundary(word, end)) {
        const auto found =
            model_.vocabulary.find(word.substr(start, end - start));
        if (found != model_.vocabulary.end()) {
          offer(end, found->second, model_.scores[found->second]);
        } else if (end == next) {
          offer(end, model_.unknown, unknown_score_);
        }
      }
    }
    return best;
  }

  UnigramModel model_;
  size_t longest_;
  double unknown_score_;
};

class BpeMerger {
 public:
  struct Merge {
    int rank;
    TokenId result;
  };
  using Merges = absl::flat_hash_map<std::pair<TokenId, TokenId>, Merge>;

  BpeMerger(BpeModel model, Merges merges)
      : model_(std::move(model)), merges_(std::move(merges)) {}

  void operator()(std::string_view word, TokenIds& ids) const {
    if (model_.whole_words) {
      const auto whole = model_.vocabulary.find(word);
      if (whole != model_.vocabulary.end()) return ids.push_back(whole->second);
    }
    TokenIds symbols = Characters(word);
    MergeAll(symbols);
    std::ranges::remove_copy(symbols, std::back_inserter(ids), kGone);
  }

 private:
  static constexpr TokenId kGone = -1;

  TokenIds Characters(std::string_view word) const {
    TokenIds symbols;
    for (size_t start = 0; start < word.size();
         start = NextBoundary(word, start)) {
      const std::string_view character =
          word.substr(start, NextBoundary(word, start) - start);
      if (const auto found = model_.vocabulary.find(character);
          found != model_.vocabulary.end()) {
        symbols.push_back(found->second);
        continue;
      }
      if ((model_.byte_fallback &&
           SpellBytes(model_.vocabulary, character, symbols)) ||
          !model_.unknown)
        continue;
      if (!model_.fuse_unknown || symbols.empty() ||
          symbols.back() != *model_.unknown)
        symbols.push_back(*model_.unknown);
    }
    return symbols;
  }

  // The symbols are a linked list, and the queue may hold pairs that are gone.
  void MergeAll(TokenIds& symbols) const {
    const int count = static_cast<int>(symbols.size());
    std::vector<int> previous(count), next(count);
    using Candidate = std::pair<int, int>;  // A rank, and the left symbol.
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>>
        queue;
    const auto merge_at = [&](int left) {
      return left < 0 || next[left] == count
                 ? merges_.end()
                 : merges_.find(std::pair(symbols[left], symbols[next[left]]));
    };
    const auto consider = [&](int left) {
      if (const auto merge = merge_at(left); merge != merges_.end())
        queue.emplace(merge->second.rank, left);
    };
    for (int i = 0; i < count; ++i) {
      previous[i] = i - 1;
      next[i] = i + 1;
      consider(i);
    }
    while (!queue.empty()) {
      const auto [rank, left] = queue.top();
      queue.pop();
      const auto merge = merge_at(left);
      if (merge == merges_.end() || merge->second.rank != rank) continue;
      symbols[left] = merge->second.result;
      symbols[next[left]] = kGone;
      next[left] = next[next[left]];
      if (next[left] < count) previous[next[left]] = left;
      consider(previous[left]);
      consider(left);
    }
  }

  BpeModel model_;
  Merges merges_;
};

}  // namespace

Subwords WordPiece(WordPieceModel model) {
  return [model = std::move(model)](std::string_view word, TokenIds& ids) {
    const size_t before = ids.size();
    if (AppendWordPieces(model, word, ids)) return;
    ids.resize(before);
    ids.push_back(model.unknown);
  };
}

Subwords Unigram(UnigramModel model) { return UnigramSearch(std::move(model)); }

absl::StatusOr<Subwords> BytePairs(BpeModel model) {
  BpeMerger::Merges merges;
  int rank = 0;
  for (const auto& [left, right] : std::exchange(model.merges, {})) {
    const Vocabulary& known = model.vocabulary;
    if (!known.contains(left) || !known.contains(right) ||
        !known.contains(left + right)) {
      return Invalid("merges: ", Quote(left), " and ", Quote(right),
                     " or their result is not in the vocabulary");
    }
    merges[{known.at(left), known.at(right)}] = {rank++,
                                                 known.at(left + right)};
  }
  return BpeMerger(std::move(model), std::move(merges));
}

}  // namespace tensord::media
