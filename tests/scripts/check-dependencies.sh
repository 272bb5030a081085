#!/usr/bin/env bash
# Fails if core or analysis depends on a runtime, an HTTP client or a socket library, on any platform,
# or if an adapter other than tokio's pulls in that runtime.
set -euo pipefail
cd "$(dirname "$0")/../.."

# Prints the crates under a package that do I/O.
io_crates() {
  local tree
  tree=$(cargo tree --locked -p "$1" --all-features --target all --edges normal,build --prefix none) || return
  awk '$1 ~ /^(tokio|async-(std|io|executor)|smol|futures-executor|mio|polling|socket2|hyper|h2|reqwest|ureq|curl|isahc|attohttpc|minreq|rustls|native-tls|lapin)($|-)/ { print $1 }' <<<"$tree" | sort -u
}

# The adapters do have an HTTP client, so finding none there means that this check is blind.
found=$(io_crates lagomorph)
grep -qx ureq <<<"$found" || { echo "The check does not see ureq under lagomorph." >&2; exit 1; }

for package in lagomorph-core lagomorph-analysis; do
  found=$(io_crates "$package")
  [[ -z $found ]] || { echo "$package must do no I/O, but depends on: ${found//$'\n'/, }" >&2; exit 1; }
done

# Prints the parts of tokio's runtime that a feature turns on. hyper needs `sync`, which is only channels.
tokio_runtime() {
  local tree
  tree=$(cargo tree --locked -p lagomorph --no-default-features --features "$1" --target all --edges normal,build \
    --prefix none --format '{p} {f}') || return
  awk '$1 == "tokio" { gsub(",", "\n", $3); print $3 }' <<<"$tree" | awk '/^(rt|net|time)/' | sort -u
}

found=$(tokio_runtime tokio)
if ! grep -qx rt <<<"$found" || ! grep -qx net <<<"$found"; then
  echo "The check does not see tokio's runtime under the tokio feature." >&2
  exit 1
fi

for feature in blocking smol async-std amqp memory redis; do
  found=$(tokio_runtime "$feature")
  [[ -z $found ]] || { echo "The $feature feature pulls in tokio's ${found//$'\n'/, }." >&2; exit 1; }
done
