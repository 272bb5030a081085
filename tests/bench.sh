#!/usr/bin/env bash
# Runs the benchmarks, or those that are named, beside a throwaway RabbitMQ 4.2.5 and Redis. See docs/performance.md.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/scripts/brokers.sh

build_binary -p lagomorph-cli --release
benchmarks=(cargo bench --locked -p lagomorph-tests --features peer)
(($# > 0)) || set -- '*'
for name in "$@"; do benchmarks+=(--bench "$name"); done
"${benchmarks[@]}" --no-run
install_python_clients
with_broker 4.2.5 with_redis "${benchmarks[@]}"
