#!/bin/sh
# Furnishes new network, mount, PID and UTS namespaces as a node, then runs the command given.
# src/real_node starts this under unshare.
set -eu

if [ $$ -ne 1 ]; then
  echo "enter.sh would change this machine: it runs only as the first process of new namespaces" >&2
  exit 1
fi

echo real-0 >/proc/sys/kernel/hostname

# The kubelet and the runtime write under /run, /var/log and /var/lib. An overlay keeps the rest of /var/lib in
# view, since some machines have their home folders there.
mount -t tmpfs node /run
mount -t tmpfs node /var/log
mkdir -p /run/private/lib /run/private/work /run/private/dev
mount -t overlay node -o lowerdir=/var/lib,upperdir=/run/private/lib,workdir=/run/private/work /var/lib
for folder in kubelet containerd containers cni; do
  mkdir -p "/var/lib/$folder"
  mount -t tmpfs node "/var/lib/$folder"
done

# All mounts of the real /dev share their files. A new one takes stand-in devices, and hides real GPUs and disks.
dev=/run/private/dev
mount -t tmpfs -o mode=755 node $dev
for device in null zero full random urandom tty kmsg fd stdin stdout stderr; do
  if [ -e "/dev/$device" ]; then cp -a "/dev/$device" $dev; fi
done
mkdir $dev/pts $dev/shm
mount -t devpts -o newinstance,ptmxmode=666 node $dev/pts
ln -s pts/ptmx $dev/ptmx
mount --move $dev /dev

# No namespace covers these settings, which the kubelet sets when it starts: let it set copies.
for setting in kernel/panic kernel/panic_on_oops kernel/keys/root_maxbytes kernel/keys/root_maxkeys \
  vm/overcommit_memory vm/panic_on_oom; do
  [ -e "/proc/sys/$setting" ] || continue
  copy=/run/private/${setting##*/}
  cat "/proc/sys/$setting" >"$copy"
  mount --bind "$copy" "/proc/sys/$setting"
done

# Volumes propagate from the kubelet to containers. unshare has already cut the link to the machine's mounts.
mount --make-rshared /

# Service addresses need a route before kube-proxy's rules can catch them. This bridge leads nowhere.
ip link set lo up
ip link add nowhere type bridge
ip address add "$NODE_ADDRESS/24" dev nowhere
ip link set nowhere up
ip route add default dev nowhere

# Not exec: as process 1, the shell reaps the orphans that containers leave.
"$@" &
wait $!
