# The first process of a RealHost. Of the machine around it, the new root keeps /usr and the
# programs, all read-only, and one scratch folder.
set -euo pipefail

hostname "$NAME"
ip link set lo up
ip link add eth0 type veth peer name host0 netns "$RIG_NETWORK"
nsenter --net="$RIG_NETWORK" sh -c "ip address add $GATEWAY/30 dev host0 && ip link set host0 up"
ip address add "${GATEWAY%.*}.2/30" dev eth0
ip link set eth0 up
ip route add default via "$GATEWAY"

mount -t tmpfs -o mode=755 root "$NEW_ROOT"
cd "$NEW_ROOT"
mkdir -p dev etc/{cni/net.d,keelson} old opt/{bin,keelson} proc root run sys tmp var/{lib,log}
ln -s ../run var/run
for link in bin sbin lib lib64; do ln -s "usr/$link" "$link"; done
read_only() { mkdir -p "$2" && mount --bind "$1" "$2" && mount -o remount,bind,ro "$2"; }
read_only /usr usr
read_only "$NODE" opt/node
read_only "$KUBERNETES" opt/kubernetes
read_only "$CONTAINERD" opt/containerd
read_only "$KEELSON/dist" opt/keelson/dist
cp "$KEELSON/package.json" opt/keelson/
mount --bind "$SHARED" etc/keelson
for device in null zero random urandom; do
  touch "dev/$device" && mount --bind "/dev/$device" "dev/$device"
done
ln -s null dev/kmsg

mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -o remount,bind,ro sys/fs/cgroup
mount -t proc proc proc
# The kubelet sets these for the whole machine, unless it finds them set.
read_only proc/sys proc/sys
for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1 vm/panic_on_oom=0 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p run)
  echo "${setting#*=}" > "$file"
  mount --bind "$file" "proc/sys/${setting%=*}"
done

cp -L /etc/os-release etc/
echo "root:x:0:0::/root:/bin/sh" > etc/passwd
echo "root:x:0:" > etc/group
echo "127.0.0.1 localhost $NAME" > etc/hosts
tr -d - < /proc/sys/kernel/random/uuid > etc/machine-id
# Enough for the Node to be Ready, with no plugin.
echo '{"cniVersion": "1.0.0", "name": "none", "plugins": [{"type": "loopback"}]}' \
  > etc/cni/net.d/none.conflist
cat > etc/containerd.toml << 'END'
version = 2
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "native"
END

cat > opt/bin/systemctl << 'END'
#!/bin/bash
running() { [ -e /run/kubelet.pid ] && kill -0 "$(cat /run/kubelet.pid)" 2> /dev/null; }
stop() {
  running || return 0
  echo "kubelet stopped" >> /etc/keelson/acts
  kill "$(cat /run/kubelet.pid)"
  while running; do sleep 0.1; done
}
case "$1" in
  stop) stop ;;
  is-active) running && echo active ;;
  start | restart)
    stop
    echo "kubelet started" >> /etc/keelson/acts
    . /var/lib/kubelet/kubeadm-flags.env
    setsid kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
      --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml \
      $KUBELET_KUBEADM_ARGS --cgroup-driver=cgroupfs --cgroups-per-qos=false \
      --enforce-node-allocatable= --oom-score-adj=0 --eviction-hard= --fail-swap-on=false \
      --make-iptables-util-chains=false --resolv-conf= < /dev/null >> /run/console 2>&1 &
    echo "$!" > /run/kubelet.pid
    ;;
esac
END
chmod +x opt/bin/systemctl

pivot_root . old
export PATH=/opt/bin:/usr/sbin:/usr/bin HOME=/root
hash -r
umount --lazy /old
touch /run/console /etc/keelson/acts
tail -f /run/console &
/opt/containerd/containerd --config /etc/containerd.toml --log-level error &
echo "the host is up"

while sleep 0.2; do
  [ -e /etc/keelson/new-bootstrap.yaml ] || continue
  if [ -n "${agent:-}" ]; then kill "$agent" && wait "$agent"; fi
  mv /etc/keelson/{new-,}bootstrap.yaml
  /opt/node/node /opt/keelson/dist/keelson.js agent \
    --bootstrap-kubeconfig /etc/keelson/bootstrap.yaml &
  agent=$!
done
