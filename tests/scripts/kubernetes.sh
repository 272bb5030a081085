# shellcheck shell=bash
# A throwaway Kubernetes API server on 127.0.0.1, with no kubelet. Source brokers.sh first.

# launch_kubernetes PORT starts it, with etcd on the next two ports, and names it in the environment.
launch_kubernetes() {
  local port=$1 dir=${work:?}/kubernetes etcd=http://127.0.0.1:$(($1 + 1)) peer=http://127.0.0.1:$(($1 + 2)) prefix token
  prefix=$(install kubernetes kubernetes-server kubernetes-client etcd)
  make_certificates
  mkdir "$dir" "$work/etcd"
  token=$(openssl rand -hex 16)
  openssl genrsa -out "$dir/accounts.key" 2048 2>/dev/null
  echo "$token,admin,admin,system:masters" >"$dir/tokens"
  "$prefix/bin/etcd" --data-dir "$work/etcd/data" --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "default=$peer" >"$work/etcd/output" 2>&1 &
  echo $! >"$work/etcd/pid"
  disown
  "$prefix/bin/kube-apiserver" --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \
    --secure-port="$port" --etcd-servers="$etcd" --authorization-mode=RBAC --token-auth-file="$dir/tokens" \
    --tls-cert-file="$work/tls/server.pem" --tls-private-key-file="$work/tls/server.key" --service-cluster-ip-range=10.0.0.0/24 \
    --service-account-issuer=lagomorph-test --service-account-key-file="$dir/accounts.key" \
    --service-account-signing-key-file="$dir/accounts.key" >"$dir/output" 2>&1 &
  echo $! >"$dir/pid"
  disown
  cat >"$dir/config" <<CONFIG
apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://127.0.0.1:$port", certificate-authority: "$work/tls/ca.pem"}}]
users:
  - name: test
    user:
      token: "$token"
CONFIG
  export LAGOMORPH_TEST_KUBECONFIG=$dir/config LAGOMORPH_TEST_KUBECTL=$prefix/bin/kubectl
  await "$dir/output" "$LAGOMORPH_TEST_KUBECTL" --kubeconfig "$dir/config" --cache-dir "$dir/cache" get --raw /readyz
}
