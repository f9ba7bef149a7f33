// The commands that run or explain native steps.

#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "client/cli/command.h"
#include "client/cli/explain_model.h"
#include "client/cli/input.h"
#include "client/cli/model_input.h"
#include "client/cli/print.h"
#include "client/cli/step_syntax.h"
#include "client/cpp/client.h"
#include "client/cpp/file.h"

namespace tensord::client {
namespace {

// Sends an input through steps, and prints or saves the result.
class Runner {
 public:
  void AddTo(std::vector<Flag>& flags) {
    input_.AddTo(flags);
    flags.push_back({"-o,--output", "FILE",
                     "Write .npy or .json there; - is standard output",
                     &output_});
    flags.push_back(
        {"--json", "",
         "Give every element as JSON, in place of a summary or .npy", &json_});
  }

  absl::Status Run(const ClientOptions& options, const std::string& argument,
                   Steps steps) const {
    ABSL_ASSIGN_OR_RETURN(const Tensor input, input_.Read(argument));
    ABSL_ASSIGN_OR_RETURN(const Client client, Client::Create(options));
    ABSL_ASSIGN_OR_RETURN(const Result result, client.Run(input, steps));
    const Tensor& output = result.output;
    if (json_) {
      ABSL_ASSIGN_OR_RETURN(const std::string json, FormatJson(output));
      return WriteFile(output_.empty() ? "-" : output_, {json});
    }
    if (!output_.empty()) return WriteOutput(output_, output);
    return Print(
        absl::StrCat(ToString(output.type()), "\n", FormatArray(output)));
  }

 private:
  InputFlags input_;
  std::string output_;
  bool json_ = false;
};

// The command for one step, with a flag for each of the step's options.
class StepCommand final : public Command {
 public:
  struct Option {
    std::string name;
    std::string help;
    std::string value;  // As given, for an option that takes one,
    bool on = false;    // and for one that does not.
  };

  StepCommand(std::string name, std::string summary,
              std::vector<Option> options, std::string examples)
      : name_(std::move(name)),
        summary_(std::move(summary)),
        options_(std::move(options)),
        examples_(std::move(examples)) {}

  Usage Describe() override {
    Usage usage = {
        name_, "INPUT",  1,
        1,     summary_, absl::StrCat(kInputHelp, "\nExamples:", examples_)};
    for (Option& option : options_) {
      Flag flag = {"--" + option.name, ValueName(*NewStep(name_), option.name),
                   option.help, &option.value};
      if (flag.value.empty()) flag.target = &option.on;
      usage.flags.push_back(std::move(flag));
    }
    runner_.AddTo(usage.flags);
    return usage;
  }

  absl::Status Run(const ClientOptions& options, Arguments arguments) override {
    ABSL_ASSIGN_OR_RETURN(v1::Step step, NewStep(name_));
    for (const Option& option : options_) {
      if (option.on || !option.value.empty()) {
        ABSL_RETURN_IF_ERROR(SetOption(step, option.name, option.value));
      }
    }
    return runner_.Run(options, arguments[0], {step});
  }

 private:
  const std::string name_, summary_;
  std::vector<Option> options_;
  const std::string examples_;
  Runner runner_;
};

class RunCommand final : public Command {
 public:
  Usage Describe() override {
    Usage usage = {"run",
                   "INPUT STEP...",
                   2,
                   kManyArguments,
                   "Apply a chain of steps in one call",
                   absl::StrCat(kInputHelp, kStepHelp, R"(
Examples:
  tensorctl run photo.npy --shape=1,360,640,3 -o small.npy \
      pad axes=1 begin=140 end=140 value=114 \
      transpose perm=0,3,1,2 \
      pool kind=average window=2,2 strides=2,2
  tensorctl run '[[1,2],[3,4]]' '[{"transpose":{}}, {"reduce":{"kind":"MAX"}}]')")};
    runner_.AddTo(usage.flags);
    return usage;
  }

  absl::Status Run(const ClientOptions& options, Arguments arguments) override {
    ABSL_ASSIGN_OR_RETURN(const auto steps, ParseSteps(arguments.subspan(1)));
    return runner_.Run(options, arguments[0], steps);
  }

 private:
  Runner runner_;
};

class ExplainCommand final : public Command {
 public:
  Usage Describe() override {
    Usage usage = {
        "explain",
        "INPUT STEP...",
        2,
        kManyArguments,
        "Show the kernels and shapes of a chain or a model",
        absl::StrCat(kInputHelp, kStepHelp, R"(
With --model the arguments are that model's inputs, as for infer, and no steps.

Examples:
  tensorctl explain 'float32[8,128,384]' reduce kind=mean axes=1
  tensorctl explain images.npy steps.json
  tensorctl explain --model=letterbox 'uint8[1080,1920,3]' --time)"),
        {{"--model", "MODEL[:VERSION]",
          "Show that model's stages, and the nodes in each", &model_},
         {"--time", "", "Run the model's stages, and show where the time goes",
          &timed_}}};
    usage.min_arguments_unless = &model_;
    input_.AddTo(usage.flags);
    return usage;
  }

  absl::Status Run(const ClientOptions& options, Arguments arguments) override {
    if (!model_.empty()) return RunForModel(options, arguments);
    if (timed_) return Invalid("--time: it needs --model");
    ABSL_ASSIGN_OR_RETURN(const auto steps, ParseSteps(arguments.subspan(1)));
    ABSL_ASSIGN_OR_RETURN(const TensorType type, input_.ReadType(arguments[0]));
    ABSL_ASSIGN_OR_RETURN(const Client client, Client::Create(options));
    ABSL_ASSIGN_OR_RETURN(const auto stages, client.Explain(type, steps));
    Table table = {{"input", ToString(type)}};
    for (const Stage& stage : stages) {
      table.push_back({stage.implementation, ToString(stage.output)});
    }
    return Print(FormatTable(table));
  }

 private:
  absl::Status RunForModel(const ClientOptions& options,
                           Arguments arguments) const {
    if (input_.any_given()) {
      return Invalid(
          "--dtype, --shape and --quantization: they are for a "
          "chain's input, and cannot go with --model");
    }
    ABSL_ASSIGN_OR_RETURN(const Client client, Client::Create(options));
    ABSL_ASSIGN_OR_RETURN(const InferRequest request,
                          ReadInferRequest(client, model_, arguments));
    ABSL_ASSIGN_OR_RETURN(const std::string table,
                          ExplainModel(client, request, timed_));
    return Print(table);
  }

  InputFlags input_;
  std::string model_;
  bool timed_ = false;
};

}  // namespace

void AddStepCommands(Commands& commands) {
  commands.emplace_back(new StepCommand(
      "pad", "Grow or crop axes",
      {{"begin", "The amount before each axis; a negative one crops"},
       {"end", "The amount after each axis"},
       {"axes", "The axes that the amounts are for; by default all"},
       {"mode", "What borders hold; by default a constant"},
       {"value", "The constant; by default 0, or the zero point"},
       {"repeat-mirror", "Let a mirrored border be longer than its axis"}},
      R"(
  tensorctl pad '[[1,2,3],[4,5,6]]' --begin=1,2 --end=1,2 --value=5
  tensorctl pad audio.npy --axes=-1 --begin=200 --end=200 --mode=reflect -o y.npy)"));
  commands.emplace_back(new StepCommand(
      "reduce", "Sum, average or find extremes along axes",
      {{"kind", "Required"},
       {"axes", "The axes to reduce; by default all"},
       {"keep-dims", "Keep them, with length 1"},
       {"noop-with-empty-axes", "Without --axes, reduce none"},
       {"select-last-index", "Of equal extremes, give the last one's index"},
       {"output-quantization", "Of the result; by default the input's"}},
      R"(
  tensorctl reduce '[[1,2],[3,4]]' --kind=sum --axes=0
  tensorctl reduce logits.npy --kind=arg-max --axes=-1 --json)"));
  commands.emplace_back(new StepCommand(
      "transpose", "Reorder axes",
      {{"perm",
        "The input axis of each output axis; by default they are reversed"}},
      R"(
  tensorctl transpose x.npy --perm=1,0 -o y.npy
  cat hwc.npy | tensorctl transpose - --perm=2,0,1 -o - > chw.npy)"));
  commands.emplace_back(new StepCommand(
      "pool", "Slide a window over the spatial axes of a batch",
      {{"kind", "Required"},
       {"layout", "NCHW, the default, or NHWC"},
       {"window", "Its length on each spatial axis; by default the whole axis"},
       {"strides", "By default 1"},
       {"dilations", "By default 1"},
       {"padding", "By default explicit: the next two flags"},
       {"pads-begin", "Cells before each spatial axis"},
       {"pads-end", "Cells after each spatial axis"},
       {"ceil-mode", "Round the output's lengths up"},
       {"count-padding", "Count padded cells as zeros in an average"},
       {"p", "The exponent of lp; by default 2"},
       {"activation", "Clamp the result"},
       {"output-size",
        "Pool adaptively to these lengths, in place of a window"}},
      R"(
  tensorctl pool '[[[1,2,3,4]]]' --kind=max --window=2 --strides=2
  tensorctl pool nhwc.npy --kind=average --layout=channels-last --output-size=7,7)"));
  commands.push_back(std::make_unique<RunCommand>());
  commands.push_back(std::make_unique<ExplainCommand>());
}

}  // namespace tensord::client
