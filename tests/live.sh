#!/usr/bin/env bash
# Runs the live tests on a throwaway RabbitMQ 4.2.5, or on the broker in LAGOMORPH_TEST_URL, and a throwaway Redis.
# See docs/testing.md.
#   tests/live.sh [--full | --cluster | --separate] [FILTER...]
# --cluster runs the tests that need three nodes, and --separate those that need three brokers of their own.
# --full adds both, the slow ones, 4.1.3, 3.13.7 and long property runs.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/scripts/brokers.sh
source tests/scripts/kubernetes.sh
source tests/scripts/sources.sh

tier=default
if [[ ${1:-} == --full || ${1:-} == --cluster || ${1:-} == --separate ]]; then
  tier=${1#--}
  shift
fi

# These flags give the features of `cargo test --workspace`, so nothing is compiled twice.
build_binary --workspace --example estate
install_python_clients
install_source_tools
suite=(cargo test --locked --workspace --test live)
"${suite[@]}" --no-run
suite+=(-- --ignored --test-threads 1)
if [[ $tier == default && $* != *slow* ]]; then
  suite+=(--skip slow::)
fi

on_one_node() {
  "${suite[@]}" --skip cluster:: --skip cluster_members:: --skip kubernetes:: --skip separate:: "$@"
}

on_one_node_and_kubernetes() {
  on_one_node "$@"
  if [[ ${1:---} == --* || $* == *kubernetes* ]]; then
    launch_kubernetes $((${LAGOMORPH_TEST_PORT:-5801} + 14000))
    "${suite[@]}" kubernetes::
  fi
}

on_three_nodes() {
  (($# > 0)) || set -- cluster:: cluster_members::
  "${suite[@]}" "$@" --skip failover::
  # Last, because it kills a node.
  "${suite[@]}" failover::cluster::
}

if [[ $tier == cluster ]]; then
  with_cluster 4.2.5 on_three_nodes "$@"
elif [[ $tier == separate ]]; then
  with_separate_brokers 4.2.5 "${suite[@]}" "${@:-separate::}"
elif [[ -n ${LAGOMORPH_TEST_URL:-} ]]; then
  # Only a throwaway broker has the certificates, and may be restarted.
  with_redis on_one_node_and_kubernetes "$@" --skip tls:: --skip restart::
else
  with_broker 4.2.5 with_redis on_one_node_and_kubernetes "$@"
  if [[ $tier == full ]]; then
    with_broker 4.1.3 on_one_node "$@" --skip redis:: --skip differential::
    with_broker 3.13.7 on_one_node "$@" --skip redis::
    if (($# == 0)); then
      with_cluster 4.2.5 on_three_nodes
      with_cluster 3.13.7 "${suite[@]}" migrate::cluster::
      with_separate_brokers 4.2.5 "${suite[@]}" separate::
      with_separate_brokers 3.13.7 env LAGOMORPH_TEST_ESTATES=80 "${suite[@]}" separate::
      cargo test --locked --workspace --test conformance proxies:: -- --ignored
      PROPTEST_CASES=3000 cargo test --locked -p lagomorph-analysis
      PROPTEST_CASES=3000 cargo test --locked --workspace --test mutation
      cargo test --locked --workspace --test cli extremes:: -- --ignored
    fi
  fi
fi
