// The text of a graph. See ToString() in graph.h.

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "server/graph/ir/graph.h"

namespace tensord {
namespace {

std::string ElementsText(const Constant& constant) {
  if (constant.is_weight()) {
    return absl::StrFormat("weight %p", constant.id());
  }
  const std::string_view bytes(reinterpret_cast<const char*>(constant.data()),
                               constant.type().bytes());
  return absl::StrCat("constant 0x", absl::BytesToHexString(bytes));
}

class Printer {
 public:
  explicit Printer(const Graph& graph) : graph_(graph) {}

  std::string Print() && {
    for (const Value input : graph_.inputs) Define({input}, "input");
    for (const Node& node : graph_.nodes) {
      Define(node.outputs, absl::StrCat(node.operation.ToString(), " (",
                                        Use(node.inputs), ")"));
    }
    const std::string outputs = Use(graph_.outputs);
    return absl::StrCat(text_, "return ", outputs, "\n");
  }

 private:
  // A constant gets its line when it is first used.
  std::string Use(const Values& values) {
    for (const Value value : values) {
      if (numbers_.contains(value)) continue;
      Define({value}, ElementsText(*graph_.tensors[value].constant));
    }
    return Names(values);
  }

  void Define(const Values& values, std::string_view expression) {
    for (const Value value : values) numbers_.emplace(value, numbers_.size());
    absl::StrAppend(&text_, Names(values), " = ", expression, " : ",
                    TypesText(graph_.types(values)), "\n");
  }

  std::string Names(const Values& values) const {
    return absl::StrJoin(values, ", ", [&](std::string* out, Value value) {
      absl::StrAppend(out, "%", numbers_.at(value));
    });
  }

  const Graph& graph_;
  absl::flat_hash_map<Value, size_t> numbers_;
  std::string text_;
};

}  // namespace

std::string ToString(const Graph& graph) { return Printer(graph).Print(); }

}  // namespace tensord
