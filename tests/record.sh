#!/usr/bin/env bash
# Records fixtures/recordings afresh, from throwaway brokers.
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/scripts/brokers.sh

for version in 4.2.5 3.13.7; do
  with_broker "$version" cargo run --locked -p lagomorph-tests --example record -- "fixtures/recordings/$version"
done
