#!/usr/bin/env bash
# Records fixtures/frameworks afresh: what each framework declares while a message fails and is retried.
# It also has Symfony Messenger handle a message that the command has replayed.
# Needs cargo, micromamba, Python, npm, and the package lists of Debian 12 (`apt-get update`).
set -euo pipefail
cd "$(dirname "$0")/.."
source tests/scripts/brokers.sh

prefix=$cache/lagomorph-frameworks

install_frameworks() {
  [[ -d $prefix/python ]] || python3 -m venv "$prefix/python"
  "$prefix/python/bin/python" -m pip install --quiet --disable-pip-version-check \
    celery==5.7.0 kombu==5.7.0 dramatiq==2.2.1 pika==1.5.2
  npm install --prefix "$prefix/node" --loglevel error --save-exact --ignore-scripts --no-audit --no-fund \
    @moleculer/channels@0.1.8 moleculer@0.14.36 amqplib@0.10.9
  [[ -d $prefix/php/usr/share/php/Symfony/Component/Serializer ]] || install_symfony
}

# Unpacks Debian's packages without installing them. Debian withdraws old patch releases, so the pins leave those open.
install_symfony() (
  mkdir "$work/debs"
  cd "$work/debs"
  apt-get -qq download php8.2-cli 'php8.2-amqp=1.11.*' librabbitmq4 libargon2-1 libsodium23 \
    php-psr-{container,event-dispatcher,log} php-symfony-{deprecation,event-dispatcher,service}-contracts \
    php-symfony-{event-dispatcher,serializer,messenger,{amqp,doctrine,redis}-messenger}'=5.4.*'
  for package in *.deb; do dpkg-deb --extract "$package" root; done
  rm -rf "$prefix/php"
  mv root "$prefix/php"
)

api() {
  curl -sSf -u guest:guest -H content-type:application/json "$LAGOMORPH_TEST_URL/api/$1" "${@:2}"
}

add_vhost() {
  api "vhosts/$1" -X PUT -d '{}'
  api "permissions/$1/guest" -X PUT -d '{"configure": ".*", "write": ".*", "read": ".*"}'
}

# record NAME ATTEMPTS COMMAND... runs the worker in the vhost NAME, and exports that once the worker has given up.
record() {
  local name=$1 attempts=$2 dir=$work/$1
  shift 2
  echo "Recording $name" >&2
  add_vhost "$name"
  mkdir "$dir"
  AMQP_URL=$LAGOMORPH_TEST_AMQP_URL/$name "$@" >"$dir/output" 2>&1 &
  echo $! >"$dir/pid"
  disown
  await "$dir/output" grep -qx 'gave up' "$dir/output"
  api "definitions/$name" >"$dir/export"
  if (($(grep -cx attempt "$dir/output") != attempts)); then
    echo "$name did not make $attempts attempts:" >&2
    cat "$dir/output" >&2
    return 1
  fi
  kill -KILL "$(<"$dir/pid")"
  rm "$dir/pid"
  python3 -m json.tool --indent 2 "$dir/export" "fixtures/frameworks/$name.json"
}

record_all() {
  local php=$prefix/php/usr libraries form url recording
  libraries=$(printf '%s:' "$prefix"/php/{,usr/}lib/*-linux-gnu*)
  local run_php=(env LD_LIBRARY_PATH="${libraries%:}" "$php/bin/php8.2" -n -d include_path="$php/share/php"
    -d extension="$php/lib/php/20220829/amqp.so")
  record celery 3 "$prefix/python/bin/python" tests/frameworks/celery_retries.py
  record dramatiq 3 "$prefix/python/bin/python" tests/frameworks/dramatiq_retries.py
  record moleculer 3 env NODE_PATH="$prefix/node/node_modules" node tests/frameworks/moleculer_retries.cjs
  record symfony 4 "${run_php[@]}" tests/frameworks/symfony_retries.php
  # Symfony's queue for the first retry expires four seconds after the last attempt.
  grep -q _1000_retry fixtures/frameworks/symfony.json || {
    echo "A delay queue of Symfony's expired before the export. Record again." >&2
    return 1
  }
  for form in php binary json; do
    add_vhost "replay-$form"
    url=$LAGOMORPH_TEST_AMQP_URL/replay-$form
    recording=fixtures/dead-letters/symfony-$form.json
    [[ $form != json ]] || recording=
    AMQP_URL=$url RECORDING=$recording "${run_php[@]}" tests/frameworks/symfony_replay.php "$form" \
      target/debug/lagomorph messages replay --queue failed --yes --url "$LAGOMORPH_TEST_URL" --amqp-url "$url"
  done
}

install_frameworks
cargo build --bin lagomorph
mkdir -p fixtures/frameworks fixtures/dead-letters
with_broker 4.2.5 record_all
