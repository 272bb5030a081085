#!/usr/bin/env bash
# Lints the script of the Redis transport. Its files share their locals, so they are joined as Redis gets them.
set -euo pipefail
script=$(cd "$(dirname "$0")/../../adapters/src/links/redis/script" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

mapfile -t files < <(sed -n '/const WHOLE/,$ s/.*include_str!("\(.*\)").*/\1/p' "$script/mod.rs")
cat "${files[@]/#/$script/}" >whole.lua
grep -q 'redis.call' whole.lua || { echo "The script's files were not found." >&2; exit 1; }

echo 'std = "redis"' >selene.toml
cat >redis.yml <<'GLOBALS'
base: lua51
globals:
  ARGV: {any: true}
  cjson: {any: true}
  redis: {any: true}
  # Lua can raise any value, and not only text.
  error: {args: [{type: any}]}
GLOBALS
selene whole.lua
