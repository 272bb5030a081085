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

filters=("$@")
one_node=(--skip cluster:: --skip cluster_members:: --skip kubernetes:: --skip separate::)

on_one_node() {
  "${suite[@]}" "${one_node[@]}" "${filters[@]}" "$@"
}

# on_half 0|1 runs every other test of one node.
on_half() {
  local listing names
  listing=$(on_one_node --list --format terse)
  mapfile -t names < <(sed -n 's/: test$//p' <<<"$listing" | awk -v half="$1" 'NR % 2 == half')
  "${suite[@]}" --exact "${names[@]}"
}

on_kubernetes() {
  if [[ ${filters[0]:---} == --* || ${filters[*]} == *kubernetes* ]]; then
    launch_kubernetes $((${LAGOMORPH_TEST_PORT:-5801} + 14000))
    "${suite[@]}" kubernetes::
  fi
}

# and_kubernetes COMMAND... runs the command, and then the tests of Kubernetes, unless the filter leaves them out.
and_kubernetes() {
  "$@"
  on_kubernetes
}

on_three_nodes() {
  (($# > 0)) || set -- cluster:: cluster_members::
  "${suite[@]}" "$@" --skip failover::
  # Last, because it kills a node.
  "${suite[@]}" failover::cluster::
}

first_half() { with_broker 4.2.5 with_redis and_kubernetes on_half 0; }
second_half() { with_broker 4.2.5 with_redis on_half 1; }
on_4_2() { with_broker 4.2.5 with_redis and_kubernetes on_one_node; }
on_4_1() { with_broker 4.1.3 on_one_node --skip redis:: --skip memory:: --skip differential::; }
on_3_13() { with_broker 3.13.7 on_one_node --skip redis:: --skip memory::; }

on_several_nodes() {
  with_cluster 4.2.5 on_three_nodes
  with_cluster 3.13.7 "${suite[@]}" migrate::cluster::
  with_separate_brokers 4.2.5 "${suite[@]}" separate::
  with_separate_brokers 3.13.7 env LAGOMORPH_TEST_ESTATES=80 "${suite[@]}" separate::
}

with_no_broker() {
  cargo test --locked --workspace --test conformance proxies:: -- --ignored
  PROPTEST_CASES=3000 cargo test --locked --workspace --test analysis --test mutation
  cargo test --locked --workspace --test cli extremes:: -- --ignored
}

if [[ $tier == cluster ]]; then
  with_cluster 4.2.5 on_three_nodes "$@"
elif [[ $tier == separate ]]; then
  with_separate_brokers 4.2.5 "${suite[@]}" "${@:-separate::}"
elif [[ -n ${LAGOMORPH_TEST_URL:-} ]]; then
  # Only a throwaway broker has the certificates, and may be restarted.
  with_redis and_kubernetes on_one_node --skip tls:: --skip restart::
elif [[ $tier == full ]]; then
  install_servers 4.2.5 4.1.3 3.13.7
  if (($# > 0)); then
    side_by_side on_4_2 on_4_1 on_3_13
  else
    side_by_side on_4_2 on_4_1 on_3_13 on_several_nodes
    with_no_broker
  fi
elif (($# > 0)); then
  on_4_2
else
  install_servers 4.2.5
  side_by_side first_half second_half
fi
