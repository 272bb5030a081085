#!/usr/bin/env bash
# Runs the live tests on a throwaway RabbitMQ 4.2.5, or on the broker in LAGOMORPH_TEST_URL. See docs/testing.md.
#   tests/live.sh [--full] [FILTER...]     --full adds 4.1.3, 3.13.7 and a larger differential run
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/scripts/brokers.sh

versions=(4.2.5) full=false
if [[ ${1:-} == --full ]]; then
  versions+=(4.1.3 3.13.7) full=true
  shift
fi

LAGOMORPH_TEST_BIN=$(cargo build --locked -p lagomorph-cli --message-format json-render-diagnostics |
  sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
export LAGOMORPH_TEST_BIN
suite=(cargo test --locked -p lagomorph-tests --test live)
"${suite[@]}" --no-run
suite+=(-- --ignored --test-threads 1)

if [[ -n ${LAGOMORPH_TEST_URL:-} ]]; then
  # The TLS tests need the certificates that a throwaway broker is started with.
  "${suite[@]}" "$@" --skip tls::
else
  for version in "${versions[@]}"; do
    with_broker "$version" "${suite[@]}" "$@"
  done
  if $full && (($# == 0)); then
    LAGOMORPH_TEST_SEED=$((${LAGOMORPH_TEST_SEED:-1} + 1)) LAGOMORPH_TEST_TOPOLOGIES=960 \
      with_broker 4.2.5 "${suite[@]}" differential::
  fi
fi
