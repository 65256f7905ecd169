# shellcheck shell=sh
# Written by gpufleet. Edit the spec and render again.
# What the scripts share: which cards this machine has, and who may open them.
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
export LC_ALL=C
access=/etc/gpufleet/access.conf
gpus=/proc/driver/nvidia/gpus

warn() {
  echo "gpufleet: $*" >&2
}

# This machine's pool. The spec may have its name with or without a domain.
find_pool() {
  awk -v host="$(uname -n)" '
    function short(name) { sub(/\..*/, "", name); return name }
    BEGIN { host = tolower(host) }
    $1 != "machine" { next }
    { name = tolower($3) }
    name == host { exact = $2 }
    (name == short(host) || short(name) == host) && !($2 in near) { near[$2]; last = $2; pools++ }
    END { if (exact != "") print exact; else if (pools == 1) print last; else exit 1 }
  ' "$access" && return
  warn "no single pool has this machine, $(uname -n); add that name to a pool's nodes"
  return 1
}

# "group address users" for each card of a pool.
pool_cards() {
  awk -v pool="$1" '$1 == "card" && $2 "" == pool { print "gpufleet-gpu" $3, $4, $5 }' "$access"
}

# The addresses of the cards that the driver has, in PCI order.
addresses() {
  for card in "$gpus"/*/information; do
    [ ! -e "$card" ] || basename "${card%/information}"
  done
}

# As pool_cards, with every address filled in.
located_cards() {
  found=$(addresses | wc -l)
  unpinned=$(pool_cards "$1" | awk '$2 == "-"' | wc -l)
  if [ "$found" -lt "$unpinned" ]; then
    warn "the driver has $found cards, not $unpinned, so the indexes may have shifted;" \
      "mend the machine, or pin the cards with pciAddresses"
    return 1
  fi
  pool_cards "$1" | awk -v found="$(addresses | tr '\n' ' ')" '
    BEGIN { split(found, address, " ") }
    $2 == "-" { $2 = address[NR] }
    { print }'
}

# The driver hands out minor numbers as it meets the cards, so they can change at each boot.
minor_of() {
  [ -e "$gpus/$1/information" ] &&
    sed -n 's/^Device Minor:[[:space:]]*\([0-9][0-9]*\)$/\1/p' "$gpus/$1/information" | grep .
}

# "name major minor" of the nodes that every user needs. They give no access to a card.
common_nodes() {
  echo nvidiactl 195 255
  echo nvidia-modeset 195 254
  awk '$2 == "nvidia-uvm" { print $2, $1, 0; print $2 "-tools", $1, 1 }' /proc/devices
}

is_node() {
  [ ! -L "$1" ] && [ -c "$1" ] && [ "$(stat -c %t:%T "$1")" = "$(printf %x:%x "$2" "$3")" ]
}

has_acl() {
  case $(ls -ld "$1") in ??????????+*) return 0 ;; esac
  return 1
}

card_groups() {
  sed -n 's/^\(gpufleet-gpu[0-9]*\):.*/\1/p' /etc/group
}

members() {
  getent group "$1" | cut -d: -f4 | tr , ' '
}

# The users of a group, among the lines of pool_cards.
users_of() {
  echo "$2" | awk -v group="$1" '$1 == group && $3 != "-" { print $3 }' | tr , ' '
}

is_among() {
  case " $2 " in *" $1 "*) return 0 ;; esac
  return 1
}

options_are_active() {
  grep -qs '^ModifyDeviceFiles: 0$' /proc/driver/nvidia/params
}

close_cards() {
  for node in /dev/nvidia[0-9]*; do
    if [ -c "$node" ] && [ ! -L "$node" ]; then
      chmod 600 "$node"
      chown 0:0 "$node"
    fi
  done
}

# The driver can be loaded from the initramfs, which has its own copy of the module options.
rebuild_initramfs() {
  if command -v update-initramfs >/dev/null; then
    update-initramfs -u -k all
  elif command -v dracut >/dev/null; then
    dracut --force --regenerate-all
  elif command -v mkinitcpio >/dev/null; then
    mkinitcpio --allpresets
  else
    warn "found no tool to rebuild the initramfs; if this machine has one, rebuild it"
  fi
}

need_root() {
  [ "$(id -u)" = 0 ] && return
  warn "run this as root"
  exit 2
}
