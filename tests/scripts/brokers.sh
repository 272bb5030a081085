# shellcheck shell=bash
# Throwaway servers on 127.0.0.1. They end, and their data goes, with the script that sources this file.
begin_work() {
  work=$(mktemp -d)
  trap 'stop_servers; rm -rf "$work"' EXIT
}

begin_work
cache=${XDG_CACHE_HOME:-$HOME/.cache}

# install NAME SPEC... prints the prefix that holds the conda-forge packages.
install() {
  local prefix=$cache/$1
  shift
  if [[ ! -f $prefix/conda-meta/history ]]; then
    micromamba create -y -q -p "$prefix" -c conda-forge "$@" >&2 || return
  fi
  echo "$prefix"
}

install_broker() { install "rabbitmq-$1" "rabbitmq-server=$1"; }
install_redis() { install redis-8.8.0 redis-server=8.8.0; }

# install_servers VERSION... installs Redis and these brokers, so that parts which run side by side do not race to.
install_servers() {
  local version
  install_redis >/dev/null
  for version in "$@"; do install_broker "$version" >/dev/null; done
}

# side_by_side FUNCTION... runs each with servers of its own, on ports ten apart, and fails if any of them does.
# Tests mostly wait for their broker, so several parts take little longer than one.
side_by_side() {
  local part pid parts=() port=${LAGOMORPH_TEST_PORT:-5801} status=0
  for part in "$@"; do
    (
      begin_work
      LAGOMORPH_TEST_PORT=$port "$part"
    ) > >(sed -u "s/^/$part: /") 2>&1 &
    parts+=($!)
    port=$((port + 10))
  done
  trap 'kill "${parts[@]}" 2>/dev/null; exit 130' INT TERM
  for pid in "${parts[@]}"; do wait "$pid" || status=1; done
  trap - INT TERM
  return "$status"
}

# build_binary CARGO_FLAG... builds `lagomorph`, and names it in LAGOMORPH_TEST_BIN.
build_binary() {
  LAGOMORPH_TEST_BIN=$(cargo build --locked --bin lagomorph --message-format json-render-diagnostics "$@" |
    sed -n 's/.*"executable":"\([^"]*\/lagomorph\)".*/\1/p')
  export LAGOMORPH_TEST_BIN
}

# Installs pika, an independent AMQP client, and Celery with kombu and Redis's client,
# and names their Python in LAGOMORPH_TEST_PYTHON.
install_python_clients() {
  export LAGOMORPH_TEST_PYTHON=$cache/lagomorph-pika/bin/python
  "$LAGOMORPH_TEST_PYTHON" -c 'import celery, packaging, pika, redis' 2>/dev/null && return
  python3 -m venv "$cache/lagomorph-pika"
  "$LAGOMORPH_TEST_PYTHON" -m pip install --quiet --disable-pip-version-check 'pika>=1.3,<2' 'celery[redis]>=5.7,<6'
}

# await LOG COMMAND... retries the command for two minutes, then shows the log and fails.
await() {
  local log=$1
  shift
  for _ in $(seq 240); do
    if "$@" >/dev/null 2>&1; then return; fi
    sleep 0.5
  done
  tail -n 30 "$log" >&2
  return 1
}

# A certificate authority, a server certificate for 127.0.0.1, and a client certificate for `guest`.
make_certificates() {
  local dir=$work/tls key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
  [[ -d $dir ]] && return
  mkdir "$dir"
  openssl req -x509 "${key[@]}" -subj /CN=test-ca -keyout "$dir/ca.key" -out "$dir/ca.pem" 2>/dev/null
  for name in server guest; do
    openssl req -x509 "${key[@]}" -subj "/CN=$name" -CA "$dir/ca.pem" -CAkey "$dir/ca.key" \
      -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1,DNS:localhost \
      -keyout "$dir/$name.key" -out "$dir/$name.pem" 2>/dev/null
  done
}

# launch_broker VERSION AMQP_PORT [CONFIG_LINE...] starts a node without waiting for it.
# HTTP listens on the port + 10000, HTTPS on + 11000, streams on + 12000 and AMQPS on + 15000.
# The variable `cluster_name` names its cluster. `$work/PORT/run` starts the node again after a test has stopped it.
launch_broker() {
  local version=$1 port=$2 node=$work/$2 prefix
  shift 2
  prefix=$(install_broker "$version")
  make_certificates
  mkdir "$node"
  if [[ ! -d $work/epmd ]]; then
    # A port mapper of our own: the one that a node starts by itself would outlive the run.
    mkdir "$work/epmd"
    epmd_port=$((port + 13000))
    "$prefix/bin/epmd" -address 127.0.0.1 -port "$epmd_port" >/dev/null 2>&1 &
    echo $! >"$work/epmd/pid"
    disown
  fi
  printf '%s\n' \
    "listeners.tcp.1 = 127.0.0.1:$port" \
    "listeners.ssl.1 = 127.0.0.1:$((port + 15000))" \
    "ssl_options.cacertfile = $work/tls/ca.pem" \
    "ssl_options.certfile = $work/tls/server.pem" \
    "ssl_options.keyfile = $work/tls/server.key" \
    "ssl_options.verify = verify_peer" \
    "ssl_options.fail_if_no_peer_cert = true" \
    "distribution.listener.interface = 127.0.0.1" \
    "stream.listeners.tcp.1 = 127.0.0.1:$((port + 12000))" \
    "management.tcp.ip = 127.0.0.1" \
    "management.tcp.port = $((port + 10000))" \
    "management.ssl.ip = 127.0.0.1" \
    "management.ssl.port = $((port + 11000))" \
    "management.ssl.cacertfile = $work/tls/ca.pem" \
    "management.ssl.certfile = $work/tls/server.pem" \
    "management.ssl.keyfile = $work/tls/server.key" \
    "cluster_name = ${cluster_name:-lagomorph-test}" \
    "$@" >"$node/rabbitmq.conf"
  echo '[rabbitmq_management,rabbitmq_shovel_management,rabbitmq_federation_management,
    rabbitmq_stream_management,rabbitmq_consistent_hash_exchange,rabbitmq_amqp1_0].' >"$node/plugins"
  cat >"$node/env" <<ENV
export PATH="$prefix/bin:\$PATH" CONDA_PREFIX="$prefix" HOME="$work" LANG=C.UTF-8
export ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$epmd_port
export RABBITMQ_NODENAME=node$port@localhost RABBITMQ_DIST_PORT=$((port + 20000)) RABBITMQ_PID_FILE="$node/pid"
export RABBITMQ_CONFIG_FILE="$node/rabbitmq.conf" RABBITMQ_ENABLED_PLUGINS_FILE="$node/plugins"
export RABBITMQ_MNESIA_BASE="$node/data" RABBITMQ_LOG_BASE="$node/log"
export RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+sbwt none +sbwtdcpu none +sbwtdio none'
ENV
  cat >"$node/run" <<RUN
#!/usr/bin/env bash
source "$node/env"
rabbitmq-server >>"$node/output" 2>&1 </dev/null &
RUN
  if [[ ! -f $work/.erlang.cookie ]]; then
    (umask 077 && openssl rand -hex 16 >"$work/.erlang.cookie")
  fi
  bash "$node/run"
}

# ctl AMQP_PORT ARGUMENT... runs rabbitmqctl on that node.
ctl() (
  # shellcheck source=/dev/null
  source "$work/$1/env"
  shift
  RABBITMQ_CTL_ERL_ARGS='-kernel inet_dist_use_interface {127,0,0,1}' rabbitmqctl "$@"
)

await_broker() {
  await "$work/$1/output" curl -sf -u guest:guest "http://127.0.0.1:$(($1 + 10000))/api/overview"
}

# Ends every server that was started in $work, by its process id. Their data is disposable.
stop_servers() {
  local file pid
  for file in "$work"/*/pid; do
    [[ -f $file ]] || continue
    pid=$(<"$file")
    kill -KILL "$pid" 2>/dev/null || true
    sleep 0.5
  done
  rm -rf "${work:?}"/*
}

# A server that is already there would pass for ours, and be written to.
require_free() {
  if (: <"/dev/tcp/127.0.0.1/$(($1 + 10000))") 2>/dev/null; then
    echo "Port $(($1 + 10000)) is in use. Set LAGOMORPH_TEST_PORT to move away from AMQP port $1." >&2
    return 1
  fi
}

# against AMQP_PORT COMMAND... runs the command with that node named in its environment.
against() {
  local port=$1
  shift
  LAGOMORPH_TEST_URL=http://127.0.0.1:$((port + 10000)) LAGOMORPH_TEST_AMQP_URL=amqp://guest:guest@127.0.0.1:$port \
    LAGOMORPH_TEST_TLS_URL=https://127.0.0.1:$((port + 11000)) LAGOMORPH_TEST_TLS_DIR=$work/tls \
    LAGOMORPH_TEST_NODE_DIR=$work/$port LAGOMORPH_TEST_USER=guest LAGOMORPH_TEST_PASSWORD=guest "$@"
}

# with_broker VERSION COMMAND... runs the command against a fresh node.
with_broker() {
  local version=$1 port=${LAGOMORPH_TEST_PORT:-5801}
  shift
  require_free "$port"
  echo "Starting RabbitMQ $version" >&2
  launch_broker "$version" "$port" 'management.ssl.verify = verify_peer' 'management.ssl.fail_if_no_peer_cert = true'
  await_broker "$port"
  against "$port" "$@"
  stop_servers
}

# with_cluster VERSION COMMAND... runs the command against three fresh nodes, which ask for no client certificate.
with_cluster() {
  local version=$1 first=${LAGOMORPH_TEST_PORT:-5801} port urls=
  shift
  local ports=("$first" $((first + 1)) $((first + 2)))
  for port in "${ports[@]}"; do require_free "$port"; done
  echo "Starting three nodes of RabbitMQ $version" >&2
  # One at a time, so that each finds the first and none forms a cluster of its own.
  for port in "${ports[@]}"; do
    launch_broker "$version" "$port" 'cluster_formation.peer_discovery_backend = classic_config' \
      "cluster_formation.classic_config.nodes.1 = node$first@localhost"
    await_broker "$port"
    urls+=,http://127.0.0.1:$((port + 10000))
  done
  await "$work/$port/output" ctl "$first" await_online_nodes 3 --timeout 1
  LAGOMORPH_TEST_CLUSTER_URLS=${urls#,} LAGOMORPH_TEST_CLUSTER_FIRST_PID=$(<"$work/$first/pid") against "$first" "$@"
  stop_servers
}

# with_separate_brokers VERSION COMMAND... runs the command against three fresh brokers that form no cluster.
with_separate_brokers() {
  local version=$1 first=${LAGOMORPH_TEST_PORT:-5801} port urls='' amqp_urls=''
  shift
  local ports=("$first" $((first + 1)) $((first + 2)))
  for port in "${ports[@]}"; do require_free "$port"; done
  echo "Starting three separate brokers of RabbitMQ $version" >&2
  # Federation knows a broker by the name of its cluster, so each needs its own.
  for port in "${ports[@]}"; do cluster_name=lagomorph-test-$port launch_broker "$version" "$port"; done
  for port in "${ports[@]}"; do
    await_broker "$port"
    urls+=,http://127.0.0.1:$((port + 10000))
    amqp_urls+=,amqp://guest:guest@127.0.0.1:$port
  done
  LAGOMORPH_TEST_SEPARATE_URLS=${urls#,} LAGOMORPH_TEST_SEPARATE_AMQP_URLS=${amqp_urls#,} against "$first" "$@"
  stop_servers
}

# launch_redis PORT starts a Redis that keeps nothing on disk, and names it in LAGOMORPH_TEST_REDIS_URL.
# LAGOMORPH_TEST_REDIS_SERVER names the program, for tests that start a server of their own.
launch_redis() {
  local port=$1 node=$work/redis prefix
  if (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; then
    echo "Port $port is in use. Set LAGOMORPH_TEST_PORT to move Redis away from it." >&2
    return 1
  fi
  prefix=$(install_redis)
  export LAGOMORPH_TEST_REDIS_SERVER=$prefix/bin/redis-server LAGOMORPH_TEST_REDIS_URL=redis://127.0.0.1:$port/0
  mkdir "$node"
  "$LAGOMORPH_TEST_REDIS_SERVER" --bind 127.0.0.1 --port "$port" --save '' --dir "$node" >"$node/output" 2>&1 &
  echo $! >"$node/pid"
  disown
  await "$node/output" "$prefix/bin/redis-cli" -h 127.0.0.1 -p "$port" ping
}

# with_redis COMMAND... runs the command beside a fresh Redis, which listens on the first AMQP port + 16000.
with_redis() {
  launch_redis $((${LAGOMORPH_TEST_PORT:-5801} + 16000))
  "$@"
  stop_servers
}
