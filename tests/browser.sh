#!/usr/bin/env bash
# Lints and type-checks the report's script, clicks through the page, and has Graphviz and Mermaid draw the graphs.
set -euo pipefail
cd "$(dirname "$0")/.."

missing=()
for need in chromium:chromium dot:graphviz node:nodejs npm:npm; do
  command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
done
if ((${#missing[@]})); then
  apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" fonts-liberation
fi

tools=$PWD/tests/browser/node_modules
if [[ ! $tools/.package-lock.json -nt tests/browser/package-lock.json ]]; then
  (cd tests/browser && npm ci --ignore-scripts --no-audit --no-fund)
fi
cmp cli/assets/dagre/dagre.min.js "$tools/@dagrejs/dagre/dist/dagre.min.js"
cmp cli/assets/dagre/LICENSE "$tools/@dagrejs/dagre/LICENSE"
"$tools/.bin/eslint" --config tests/browser/eslint.config.js cli/assets/*.js tests/browser/*.js tests/frameworks/*.cjs
"$tools/.bin/tsc" --project tests/browser

cargo build --locked --workspace --bin lagomorph --example estate
built=$(realpath "${CARGO_TARGET_DIR:-target}/debug")
cd tests/browser
CHROMIUM=$(command -v chromium) LAGOMORPH=$built/lagomorph ESTATE=$built/examples/estate node --test --test-concurrency=2 ./*.test.js
