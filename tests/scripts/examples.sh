#!/usr/bin/env bash
# Runs every example against a throwaway broker. With --record it also writes the replay example's recording afresh.
set -euo pipefail
cd "$(dirname "$0")/../.."
source tests/scripts/brokers.sh

recording=/dev/null
if [[ ${1:-} == --record ]]; then recording=adapters/examples/replay.json; fi

run_all() {
  local -x RABBITMQ_API_URL=$LAGOMORPH_TEST_URL
  local examples=${CARGO_TARGET_DIR:-target}/debug/examples name
  for name in blocking tokio smol by_hand; do
    "$examples/$name"
  done
  "$examples/replay" >"$recording"
}

# The whole workspace has the features that the tests are built with, so nothing is compiled twice.
cargo build --locked --workspace --examples
with_broker 4.2.5 run_all
