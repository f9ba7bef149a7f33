#include "kernels/elementwise/elementwise.h"

#include <utility>

#include "absl/status/status_macros.h"
#include "kernels/elementwise/broadcast.h"
#include "kernels/elementwise/kernels.h"
#include "kernels/elementwise/program.h"

namespace tensord {

absl::StatusOr<InferredTypes> InferTypes(const ElementwiseSpec& spec,
                                         TensorTypes inputs) {
  ABSL_ASSIGN_OR_RETURN(const elementwise::ValueTypes types,
                        elementwise::CheckProgram(spec, inputs));
  ABSL_ASSIGN_OR_RETURN(Dims shape, elementwise::BroadcastShape(inputs));
  const int64_t work = SaturatingMul(Product(shape), std::ssize(spec.program));
  return InferredTypes{{{types.back(), std::move(shape)}}, work};
}

KernelPtr MakeKernel(const ElementwiseSpec& spec, TensorTypes inputs,
                     const KernelOptions& options) {
  if (options.backend == Backend::kReference) {
    return elementwise::MakeReferenceKernel(spec, inputs);
  }
  return elementwise::MakeProgramKernel(spec, inputs, options.threads);
}

}  // namespace tensord
