#!/usr/bin/env bash
# Packages the last commit, and uses the result outside the checkout as somebody else would.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# One directory and one profile for every step, so that the steps share their dependencies' builds.
# It is new each time, since cargo takes a package that it has built before under this version to be unchanged.
export CARGO_TARGET_DIR=$work/target CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0
crates=(lagomorph-core lagomorph-analysis lagomorph lagomorph-cli)

fail() {
  echo "$*" >&2
  exit 1
}

# install_and_audit NAME CARGO_ARGUMENT... installs the command under that name, and expects it to find a mistake.
install_and_audit() {
  local root=$work/$1 code=0
  shift
  cargo install --debug --locked --root "$root" "$@"
  "$root/bin/lagomorph" audit "$work/repository/fixtures/shop.json" >"$root/audit" || code=$?
  if ((code != 1)) || ! grep -F 'error[dead-letter-unroutable]' "$root/audit"; then
    fail "The command in $root exited with $code, and printed: $(<"$root/audit")"
  fi
}

echo "== Package"
git clone --quiet "$checkout" "$work/repository"
cd "$work/repository"
version=$(cargo pkgid -p lagomorph)
version=${version##*[#@]}
cargo package --locked "${crates[@]/#/--package=}"

# The packages are on no registry yet, so everything under $work/packages takes them from there.
mkdir -p "$work/packages/.cargo"
cd "$work/packages"
echo '[patch.crates-io]' >.cargo/config.toml
for crate in "${crates[@]}"; do
  tar -xzf "$CARGO_TARGET_DIR/package/$crate-$version.crate" --touch
  cmp "$work/repository/LICENSE" "$crate-$version/LICENSE" || fail "$crate lacks the licence."
  grep -qx "# $crate" "$crate-$version/README.md" || fail "$crate lacks a README of its own."
  while read -r link; do
    [[ -f $crate-$version/$link ]] || fail "The README of $crate links to $link, which its package lacks."
  done < <(grep -oP '\]\(\K(?!https:)[^)#]+' "$crate-$version/README.md")
  [[ $crate == lagomorph-cli ]] || echo "$crate.path = '$PWD/$crate-$version'" >>.cargo/config.toml
done

echo "== Install from the packages"
cd "lagomorph-cli-$version"
# This notes the patches in the lock file, and moves nothing else.
cargo update --workspace
install_and_audit from-packages --path .

echo "== Install from git"
cd "$work"
install_and_audit from-git --git "file://$work/repository" lagomorph-cli

cargo new --quiet --vcs none "$work/packages/consumer"
cd "$work/packages/consumer"
cp Cargo.toml manifest
for feature in '' blocking tokio smol async-std amqp memory redis; do
  echo "== A new crate with the feature '$feature'"
  case $feature in
    '') item=Client ;;
    amqp | redis) item=amqp::Connection ;;
    memory) item=memory::Broker ;;
    *) item=${feature/-/_}::Client ;;
  esac
  cp manifest Cargo.toml
  echo "lagomorph = { version = '$version', default-features = false, features = [${feature:+\"$feature\"}] }" >>Cargo.toml
  echo "lagomorph-analysis = '$version'" >>Cargo.toml
  echo "fn main() { println!(\"{}\", std::any::type_name::<(lagomorph::$item, lagomorph_analysis::Topology)>()); }" >src/main.rs
  cargo run
done
echo "The release check passed."
