#!/bin/sh
# Reports who uses this node's accelerators. It only reads, and needs the host's PID namespace.
#   probe.sh SECONDS [HOST_ROOT]
# With HOST_ROOT it runs the host's nvidia-smi; without, the one in this container.
# Every line starts with a word of ours, so that no process or file name can pose as a line.
# shellcheck disable=SC2010,SC2013,SC2015 # one ls for all processes, where a loop would fork for each
limit=$1
root=${2:-}
export LC_ALL=C
# A pod's log would mix complaints into the report. What fails leaves a gap, and a gap is unknown.
exec 2>/dev/null
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
devices='/dev/(nvidia|nvgpu/|nvhost-[a-z-]*gpu|nvmap|kfd|dri/renderD|accel/)'

echo "reserve-probe 1"
sed 's/^/self /' /proc/self/cgroup

# Open handles. This shell holds /dev/zero, to prove that the scan can see a handle at all.
exec 9</dev/zero
plain=
ls -q / >/dev/null && plain=-q
set -- /proc/[0-9]*/fd
# A process whose first thread has ended lists its handles only under the others.
for status in $(grep -l '^State:.Z' /proc/[0-9]*/status); do
  set -- "$@" "${status%/status}"/task/*/fd
done
# A status above 2 is a tool that was killed or is missing, and so a scan that is not whole.
handles=$({ ls -ln $plain "$@" /proc/$$/fd 2>&1 || [ $? -le 2 ] || printf '\nls: /proc/self/\n'; } |
  grep -E "^/proc/|^ls:| 9 -> /dev/zero\$| -> .*$devices" |
  while IFS= read -r line; do
    case $line in
      ls:*'No such '*) ;;
      # The kernel also denies access to the handles of a process that has just ended.
      ls:*/proc/*) line=${line#*/proc/} && [ -e "/proc/${line%%/*}" ] && echo "unread ${line%%/*}" ;;
      ls:*) echo "unread self" ;;
      /proc/*) pid=${line#/proc/} && pid=${pid%%/*} ;;
      *' 9 -> /dev/zero') [ "$pid" = $$ ] && echo canary ;;
      *) printf 'handle %s %s\n' "$pid" "${line#* -> }" ;;
    esac
  done
  # A mapping keeps a device in use after its handle is closed.
  { grep -lE " /([^ ]*/)?${devices#/}" /proc/[0-9]*/maps || [ $? -le 2 ] || echo "unread self"; } |
    sed 's|^/proc/\([0-9]*\)/.*|mapping \1|'
  for client in /sys/class/kfd/kfd/proc/[0-9]*; do
    [ -e "$client" ] && echo "handle ${client##*/} /dev/kfd"
  done)
exec 9<&-
printf '%s\n' "$handles" | sort -u

describe() {
  for pid in $(printf '%s\n' "$1" | sort -u); do
    sed "s/^/cgroup $pid /" "/proc/$pid/cgroup"
    sed "s/^/comm $pid /" "/proc/$pid/comm"
    readlink "/proc/$pid/exe" | sed "s/^/exe $pid /"
  done
}
describe "$(printf '%s\n' "$handles" | sed -n 's/^handle \([0-9]*\) .*/\1/p; s/^mapping //p')"

# The hardware, as the kernel sees it.
for device in /sys/bus/pci/devices/*; do
  read -r vendor <"$device/vendor" && read -r class <"$device/class" || continue
  case $vendor:$class in
    0x10de:0x03*) [ -e "$device/physfn" ] || echo "pci ${device##*/}" ;;
    # AMD's accelerators only: its display chips are also in servers' consoles.
    0x1002:0x0380* | 0x1002:0x12*) [ -e "$device/physfn" ] || echo "pci-amd ${device##*/}" ;;
  esac
done
for device in "$root"/dev/dri/renderD* "$root"/dev/accel/*; do
  [ -e "$device" ] || continue
  vendor='' used=''
  sysfs=/sys/class/drm/${device##*/}/device
  # An APU with no memory of its own counts what it has taken of the host's.
  memory=$sysfs/mem_info_vram
  [ -e "${memory}_used" ] || memory=$sysfs/mem_info_gtt
  read -r vendor <"$sysfs/vendor" && read -r used <"${memory}_used"
  echo "device ${device#"$root"} ${vendor:--} ${used:--}"
  read -r total <"${memory}_total" && echo "memory ${device#"$root"} $total"
done
# The render nodes behind which AMD's driver has a GPU or a partition of one.
sed -n 's|^drm_render_minor \([1-9]\)|compute /dev/dri/renderD\1|p' /sys/class/kfd/kfd/topology/nodes/*/properties

set --
if [ -z "$root" ]; then
  command -v nvidia-smi >/dev/null && set -- nvidia-smi
else
  # It runs as root, so only folders that no tenant can write to are searched.
  for tree in "$root" "$root/run/nvidia/driver"; do
    for folder in /usr/bin /usr/sbin /bin /sbin /usr/local/bin /usr/local/sbin /opt/bin /usr/lib/wsl/lib; do
      set -- "$@" "$tree$folder/nvidia-smi"
    done
  done
  # A driver with a folder of its own, as on GKE, Container-Optimized OS and Bottlerocket.
  for own in "$root/home/kubernetes/bin/nvidia" "$root"/usr/local/nvidia "$root"/usr/lib*/nvidia* "$root/var/lib/nvidia" "$root/opt/nvidia"; do
    set -- "$@" "$own/bin/nvidia-smi" "$own/nvidia-smi" "$own"/*/bin/nvidia-smi "$own"/*/nvidia-smi
  done
  found=
  for path; do
    [ -z "$found" ] && { [ -x "$path" ] || [ -L "$path" ]; } && found=${path#"$root"}
  done
  # NixOS's links are absolute, so they lead somewhere only inside the host's root.
  nix=/run/current-system/sw/bin
  [ -z "$found" ] && chroot "$root" $nix/test -x $nix/nvidia-smi && found=$nix/nvidia-smi
  path=${found#/run/nvidia/driver}
  set --
  [ -n "$found" ] && set -- chroot "$root${found%"$path"}" "$path"
  case $path in */nvidia/bin/nvidia-smi) set -- env "LD_LIBRARY_PATH=${path%/bin/*}/lib64" "$@" ;; esac
fi
if [ $# = 0 ]; then
  echo "smi-absent"
else
  timeout -s KILL 5 true && set -- timeout -s KILL "$limit" "$@"
  report=$("$@" -q -x 2>&1 </dev/null)
  status=$?
  # A process's name may be its whole command line: its arguments never leave the node.
  printf '%s\n' "$report" | sed 's|\(<process_name>[^ <]*\) [^<]*|\1|; s/^/smi /'
  echo "smi-exit $status"
  describe "$(printf '%s\n' "$report" | sed -n 's|.*<pid>\([0-9][0-9]*\)</pid>.*|\1|p')"
fi
echo "reserve-probe end"
