// The commands about models and the server itself.

#include <algorithm>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/command.h"
#include "client/cli/input.h"
#include "client/cli/model_input.h"
#include "client/cli/print.h"
#include "client/cpp/client.h"
#include "client/cpp/file.h"

namespace tensord::client {
namespace {

std::string ListNames(const std::vector<NamedTensor>& tensors) {
  return absl::StrJoin(
      tensors, ", ",
      [](std::string* out, const NamedTensor& tensor) { *out += tensor.name; });
}

absl::Status AddTexts(std::string name, const std::vector<std::string>& texts,
                      InferRequest& request) {
  if (texts.empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(Tensor tensor,
                        Tensor::FromStrings(std::vector<std::string_view>(
                            texts.begin(), texts.end())));
  request.inputs.push_back({std::move(name), std::move(tensor)});
  return absl::OkStatus();
}

// A line for each class, and an empty one between the items of a batch.
absl::StatusOr<std::string> FormatClasses(const Tensor& classes) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string_view> strings,
                        classes.strings());
  Table table = {{"SCORE", "INDEX", "LABEL"}};
  for (size_t i = 0; i < strings.size(); ++i) {
    if (i > 0 && i % classes.shape().back() == 0) table.emplace_back();
    table.push_back(absl::StrSplit(strings[i], absl::MaxSplits(':', 2)));
  }
  return FormatTable(table);
}

class InferCommand final : public Command {
 public:
  Usage Describe() override {
    return {
        "infer",
        "MODEL[:VERSION] [NAME=]INPUT...",
        1,
        kManyArguments,
        "Call a model",
        absl::StrCat(
            kInputHelp, kModelInputHelp,
            R"(Inputs without names follow the model's order, and JSON takes the model's types.

Examples:
  tensorctl infer resnet-50 cat.jpg --top=5
  tensorctl infer all-MiniLM-L6-v2 --text='A sentence.'
  tensorctl infer letterbox photo.jpg -o input.npy
  tensorctl infer pooling:2 tokens=tokens.npy mask='[[1,1,0]]'
  tensorctl infer peaks heatmap.npy -o scores=s.npy -o indices=i.npy)"),
        {{"-o,--output", "[NAME=]FILE",
          "Write that output, or the only one, as .npy or .json; repeatable",
          &outputs_},
         {"--top", "N", "Print the best classes, with their scores and labels",
          &top_},
         {"--text", "TEXT", "An element of the input `text`; repeatable",
          &texts_},
         {"--text-pair", "TEXT", "The same for `text_pair`", &pairs_},
         {"--prompt-name", "NAME",
          "One of the model's prompts, to go before each text", &prompt_name_},
         {"--json", "", "Print every element as JSON, one output on each line",
          &json_}}};
  }

  absl::Status Run(const ClientOptions& options, Arguments arguments) override {
    ABSL_ASSIGN_OR_RETURN(const Client client, Client::Create(options));
    ABSL_ASSIGN_OR_RETURN(
        InferRequest request,
        ReadInferRequest(client, arguments[0], arguments.subspan(1)));
    request.top = top_;
    request.prompt_name = prompt_name_;
    ABSL_RETURN_IF_ERROR(AddTexts("text", texts_, request));
    ABSL_RETURN_IF_ERROR(AddTexts("text_pair", pairs_, request));
    ABSL_ASSIGN_OR_RETURN(const auto results, client.Infer(request));
    for (const std::string& output : outputs_) {
      ABSL_RETURN_IF_ERROR(Save(results, output));
    }
    if (!outputs_.empty()) return absl::OkStatus();
    for (const auto& [name, tensor] : results) {
      if (top_ > 0 && !json_) {
        ABSL_ASSIGN_OR_RETURN(const std::string table, FormatClasses(tensor));
        ABSL_RETURN_IF_ERROR(Print(
            results.size() > 1 ? absl::StrCat(Printable(name), ":\n", table)
                               : table));
        continue;
      }
      ABSL_ASSIGN_OR_RETURN(
          const std::string text,
          json_ ? FormatJson(tensor)
                : absl::StrCat(Printable(name), ": ", ToString(tensor.type()),
                               "\n", FormatArray(tensor)));
      ABSL_RETURN_IF_ERROR(Print(text));
    }
    return absl::OkStatus();
  }

 private:
  static absl::Status Save(const std::vector<NamedTensor>& results,
                           const std::string& output) {
    const size_t equals = output.find('=');
    const auto result = std::ranges::find(results, output.substr(0, equals),
                                          &NamedTensor::name);
    if (equals == std::string::npos || result == results.end()) {
      // A path may hold an "=" too.
      if (results.size() == 1) return WriteOutput(output, results[0].tensor);
      return Invalid("--output: ", Quote(output),
                     " is not NAME=FILE for one of ", ListNames(results));
    }
    return WriteOutput(output.substr(equals + 1), result->tensor);
  }

  std::vector<std::string> outputs_;
  std::vector<std::string> texts_, pairs_;
  std::string prompt_name_;
  int top_ = 0;
  bool json_ = false;
};

class ModelsCommand final : public Command {
 public:
  Usage Describe() override {
    return {"models",
            "[MODEL[:VERSION]]",
            0,
            1,
            "List the server's models, or one model's inputs and outputs",
            R"(A length of -1 stands for any.

Examples:
  tensorctl models
  tensorctl models letterbox)"};
  }

  absl::Status Run(const ClientOptions& options, Arguments arguments) override {
    ABSL_ASSIGN_OR_RETURN(const Client client, Client::Create(options));
    return arguments.empty() ? List(client)
                             : Show(client, RequestFor(arguments[0]));
  }

 private:
  static absl::Status List(const Client& client) {
    ABSL_ASSIGN_OR_RETURN(const auto models, client.ListModels());
    Table table = {{"NAME", "VERSION", "STATE", "REASON"}};
    for (const ModelIndexEntry& model : models) {
      table.push_back({model.name, model.version, model.state, model.reason});
    }
    return Print(FormatTable(table));
  }

  static absl::Status Show(const Client& client, const InferRequest& which) {
    ABSL_ASSIGN_OR_RETURN(const ModelMetadata model,
                          client.GetModelMetadata(which.model, which.version));
    Table table = {{"model", model.name},
                   {"versions", absl::StrJoin(model.versions, ", ")},
                   {"platform", model.platform}};
    for (const auto& port : model.inputs) {
      table.push_back({"input", port.name, ToString(port.type)});
    }
    for (const auto& port : model.outputs) {
      table.push_back({"output", port.name, ToString(port.type)});
    }
    return Print(FormatTable(table));
  }
};

class HealthCommand final : public Command {
 public:
  Usage Describe() override {
    return {
        "health",    "", 0, 0, "Succeed if the server is ready for requests",
        R"(Examples:
  tensorctl health --timeout=1s
  until tensorctl health; do sleep 1; done)"};
  }

  absl::Status Run(const ClientOptions& options, Arguments) override {
    ABSL_ASSIGN_OR_RETURN(const Client client, Client::Create(options));
    ABSL_RETURN_IF_ERROR(client.CheckHealth());
    return Print("SERVING\n");
  }
};

}  // namespace

void AddModelCommands(Commands& commands) {
  commands.push_back(std::make_unique<InferCommand>());
  commands.push_back(std::make_unique<ModelsCommand>());
  commands.push_back(std::make_unique<HealthCommand>());
}

}  // namespace tensord::client
