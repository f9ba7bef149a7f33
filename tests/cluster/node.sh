#!/usr/bin/env bash
# Runs COMMAND on the only node of a new Kubernetes cluster, then takes it down.
#
#   node.sh PACKAGES COMMAND [ARG...]
#
# PACKAGES is the folder of containerd, runc, the CNI plugins, iproute2 and
# iptables; the rest comes from PATH. The node has network, mount and PID
# namespaces of its own, so no packet can leave it, no process can outlive it,
# and the machine's settings stay as they are. Needs root.
set -euo pipefail
if (($$ != 1)); then
  exec unshare --net --mount --uts --pid --fork --kill-child --mount-proc "$0" "$@"
fi

PACKAGES=$1
STATE=/run/node
NODE=10.244.0.1 NODE6=fd00:244::1

isolate() {
  local folder setting copy
  hostname node
  unset {http,https,grpc}_proxy {HTTP,HTTPS}_PROXY
  mount --make-rshared /
  for folder in /run /var/log /var/lib; do mount -t tmpfs tmpfs $folder; done
  mkdir -p $STATE/{bin,cni,logs}
  # The kubelet insists on these values. It gets files that hold them.
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 \
    kernel/panic_on_oops=1 kernel/keys/root_maxkeys=1000000 \
    kernel/keys/root_maxbytes=25000000; do
    copy=$(mktemp -p $STATE)
    echo "${setting#*=}" >"$copy"
    mount --bind "$copy" "/proc/sys/${setting%=*}"
  done
}

use_packages() {
  local name libraries
  libraries=$PACKAGES/usr/lib/$(uname -m)-linux-gnu
  for name in ip{,6}tables{,-save,-restore}; do
    ln -s "$PACKAGES/usr/sbin/xtables-nft-multi" "$STATE/bin/$name"
  done
  PATH=$STATE/bin:$PATH:$PACKAGES/usr/bin:$PACKAGES/usr/sbin:$PACKAGES/bin
  export LD_LIBRARY_PATH=$libraries XTABLES_LIBDIR=$libraries/xtables
}

# Pods have an address of each family. The kubelet probes the IPv6 one, which is
# the node's first, and Services use the other.
make_network() {
  echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
  ip link set lo up
  ip link add pods address 02:00:00:00:00:01 up type bridge
  ip address add $NODE/24 dev pods
  ip address add $NODE6/64 dev pods nodad
  ip route add default dev pods
  cat >cni/pods.conflist <<TEXT
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "pods", "hairpinMode": true,
  "ipam": {"type": "host-local", "routes": [{"dst": "0.0.0.0/0"}],
           "ranges": [[{"subnet": "10.244.0.0/24"}], [{"subnet": "fd00:244::/64"}]]}}]}
TEXT
}

start() { "$@" &>"$STATE/logs/$1" & }

wait_until() {
  for _ in {1..240}; do
    "$@" &>/dev/null && return
    sleep 1
  done
  echo "gave up waiting for: $*" >&2
  tail --lines=20 $STATE/logs/* >&2
  exit 1
}

start_control_plane() {
  openssl genrsa -out accounts.key 2048 2>/dev/null
  echo token,admin,1,system:masters >tokens
  export KUBECONFIG=$STATE/kubeconfig KUBECACHEDIR=$STATE/cache
  cat >"$KUBECONFIG" <<TEXT
apiVersion: v1
kind: Config
clusters: [{name: local, cluster: {server: "https://127.0.0.1:6443", insecure-skip-tls-verify: true}}]
users: [{name: admin, user: {token: token}}]
contexts: [{name: local, context: {cluster: local, user: admin}}]
current-context: local
TEXT
  chmod 600 "$KUBECONFIG"
  start etcd --data-dir=etcd
  start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$NODE \
    --cert-dir=api --token-auth-file=tokens --service-cluster-ip-range=10.96.0.0/24 \
    --service-account-issuer=https://node --service-account-key-file=accounts.key \
    --service-account-signing-key-file=accounts.key \
    --kubelet-preferred-address-types=InternalIP
  wait_until kubectl get --raw=/readyz
  start kube-controller-manager --kubeconfig="$KUBECONFIG" --leader-elect=false \
    --horizontal-pod-autoscaler-sync-period=2s \
    --service-account-private-key-file=accounts.key --flex-volume-plugin-dir=$STATE/volumes
  start kube-scheduler --kubeconfig="$KUBECONFIG" --leader-elect=false
}

# Names in the namespace "cached" go stale for 30 seconds, as in many clusters.
start_dns() {
  cat >Corefile <<TEXT
cluster.local {
  bind $NODE
  cache 30 cached.svc.cluster.local
  kubernetes {
    kubeconfig $KUBECONFIG local
    ttl 30
  }
}
TEXT
  start coredns
  echo nameserver $NODE >resolv.conf
  # Where systemd-resolved runs, this is a link into /run, which is now empty.
  [[ -e /etc/resolv.conf ]] || install -D /dev/null "$(readlink -m /etc/resolv.conf)"
  mount --bind resolv.conf /etc/resolv.conf
}

# The command imports the images, "localhost/pause" among them.
start_node() {
  cat >containerd.toml <<TEXT
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:latest"
  restrict_oom_score_adj = true
  disable_hugetlb_controller = true
  cni = {bin_dir = "$PACKAGES/usr/lib/cni", conf_dir = "$STATE/cni"}
TEXT
  cat >kubelet.yaml <<TEXT
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
clusterDNS: [$NODE]
enforceNodeAllocatable: []
evictionHard: {memory.available: 1Mi}
failSwapOn: false
featureGates: {KubeletInUserNamespace: true}
imageGCHighThresholdPercent: 100
oomScoreAdj: 0
resolvConf: ""
syncFrequency: 3s
volumePluginDir: $STATE/volumes
TEXT
  start containerd --config=containerd.toml
  wait_until ctr version
  start kube-proxy --kubeconfig="$KUBECONFIG" --oom-score-adj=0 --conntrack-max-per-core=0 \
    --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
  start kubelet --kubeconfig="$KUBECONFIG" --config=kubelet.yaml --node-ip=$NODE6,$NODE
  wait_until kubectl wait --for=condition=Ready node/node --timeout=1s
  wait_until kubectl get serviceaccount default
}

# The containers' cgroups are all that would outlast the namespaces.
remove_cgroups() {
  local runc=(runc --root=/run/containerd/runc/k8s.io)
  jobs -p | xargs --no-run-if-empty kill -KILL
  wait
  "${runc[@]}" list --quiet | xargs --no-run-if-empty --max-args=1 "${runc[@]}" delete --force
  rmdir /sys/fs/cgroup/{,*/}k8s.io
}

isolate
use_packages
trap 'remove_cgroups &>/dev/null || true' EXIT
trap 'exit 1' INT TERM
pushd $STATE >/dev/null
make_network
start_control_plane
start_dns
start_node
popd >/dev/null
"${@:2}"
