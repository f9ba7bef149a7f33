#!/usr/bin/env bash
# Finds a server's capacity for a mix of requests, then holds a steady rate and
# fails if p99 is too high. Writes capacity.html and steady.json here. Arguments
# go to both runs of `tensorctl load`.
set -euo pipefail

load=(tensorctl load
  --server="${SERVER:-127.0.0.1:8001}"
  --mix="${MIX:-$(dirname "$0")/mix.jsonl}"
  --duration="${DURATION:-10s}" "$@")

"${load[@]}" --concurrency="${CONCURRENCY:-1,2,4,8,16,32}" --html=capacity.html
"${load[@]}" --rate="${RATE:-200}" --poisson --max-p99="${MAX_P99:-50ms}" \
  --json=steady.json
