#!/usr/bin/env bash
# Sweeps concurrency on an example model, with unary calls and then on a stream.
# Arguments go to both runs of perf_analyzer. For HTTP, see docs/load-testing.md.
set -euo pipefail

measure=(perf_analyzer -i grpc
  -u "${SERVER:-127.0.0.1:8001}"
  -m "${MODEL:-letterbox}"
  --shape "${SHAPE:-image:360,640,3}"
  --concurrency-range "${CONCURRENCY:-1:4}" "$@")

"${measure[@]}"
"${measure[@]}" --async --streaming
