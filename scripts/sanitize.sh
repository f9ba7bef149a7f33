# shellcheck shell=bash
# Builds with sanitizers, each in a folder of its own. Sourced by ./dev.

# The packaged libraries are not instrumented, so Abseil's containers must keep
# the layout that they have there.
SANITIZER_FLAGS="-O1 -DNDEBUG -DNDEBUG_SANITIZER -fno-sanitize-recover=all"
SANITIZER_FLAGS+=" -gline-tables-only -fno-omit-frame-pointer"
# Nor do those libraries lift the marks that their inline code puts on Cords and
# repeated fields.
export ASAN_OPTIONS=allow_user_poisoning=0:detect_container_overflow=0
export UBSAN_OPTIONS=print_stacktrace=1

# sanitized NAME SANITIZERS TARGET...
sanitized() {
  BUILD=build/$1 configure_with_clang "$SANITIZER_FLAGS -fsanitize=$2" \
    -DCMAKE_BUILD_TYPE=None -DTENSORD_FUZZ="$([[ $1 == fuzz ]] && echo ON)"
  BUILD=build/$1 build "${@:3}"
}

# The end-to-end tests that also run against a sanitized server. Those that
# need tensorctl, or bound memory too closely for ASan's overhead, are left out.
SANITIZED_TESTS=(
  tests/e2e/test_cases.py
  tests/e2e/client/test_python.py
  tests/e2e/models/test_{bad_files,config,exported,litert,onnx_backend}.py
  tests/e2e/models/test_{protocol,resize,shared_memory,tflite,weights}.py
  tests/e2e/models/test_{conv_transpose,functions,networks,repository}.py
  --deselect=tests/e2e/models/test_networks.py::test_no_stage_is_a_reference_loop
  --deselect=tests/e2e/models/test_repository.py::test_reloads_fail_no_call
  tests/e2e/media tests/e2e/rest/test_rest_protocol.py
  --deselect=tests/e2e/media/test_images.py::test_labels_in_tensorctl
  --deselect=tests/e2e/media/test_texts.py::test_every_client_gets_the_same_bits
  tests/e2e/models/test_ensembles.py
  --deselect=tests/e2e/models/test_ensembles.py::test_priorities_and_timeouts_in_the_queue
  tests/e2e/server/test_{access,bad_requests,metrics,native}.py
  --deselect=tests/e2e/server/test_bad_requests.py::test_a_message_has_a_limit
  tests/e2e/server/test_planning.py::test_a_running_request_stops_at_its_deadline
  tests/e2e/server/test_planning.py::test_members_of_a_batch_share_the_making_of_a_plan
  tests/e2e/server/test_uploads.py::test_a_broken_message_ends_its_call
  tests/e2e/server/test_uploads.py::test_a_slow_upload_gives_way_and_still_finishes
)

# sanitize [--build-only]
sanitize() {
  sanitized asan address,undefined unit_tests tensord
  sanitized tsan thread server_scheduler_test
  [[ ${1:-} == --build-only ]] && return
  ctest --test-dir build/asan --parallel "$(nproc)" --output-on-failure
  use_environment test
  TEST_BIN=$PWD/build/asan/bin pytest "${SANITIZED_TESTS[@]}"
  ctest --test-dir build/tsan --tests-regex scheduler --output-on-failure
}

# fuzz TARGET [SECONDS]
fuzz() {
  local target=${1:?name one of: request http onnx tflite npy image tokenizer safetensors} corpus
  sanitized fuzz address,undefined,fuzzer-no-link "${target}_fuzzer"
  use_environment test
  corpus=build/fuzz/corpus/$target
  export FUZZ_MODELS=build/fuzz/models
  PYTHONPATH=tests/e2e python tests/fuzz/seeds.py "$target" "$corpus"
  "build/fuzz/bin/${target}_fuzzer" "$corpus" -artifact_prefix="build/fuzz/$target-" \
    -max_total_time="${2:-600}" -max_len=16384 -timeout=20 -malloc_limit_mb=256
}
