#!/bin/sh
# Written by gpufleet. Edit the spec and render again.
# Installs or updates this folder on one of its machines.
set -eu
cd "$(dirname "$0")"
# shellcheck source=/dev/null
. ./usr/local/lib/gpufleet/cards.sh
need_root
umask 022
pool=$(access=./etc/gpufleet/access.conf find_pool)

options_changed=false
cmp -s etc/modprobe.d/zz-gpufleet.conf /etc/modprobe.d/zz-gpufleet.conf || options_changed=true
install -D -m 644 etc/gpufleet/access.conf /etc/gpufleet/access.conf
install -D -m 644 etc/modprobe.d/zz-gpufleet.conf /etc/modprobe.d/zz-gpufleet.conf
install -D -m 644 etc/sysusers.d/gpufleet.conf /etc/sysusers.d/gpufleet.conf
install -D -m 644 etc/systemd/system/gpufleet-access.service /etc/systemd/system/gpufleet-access.service
install -D -m 644 etc/systemd/system/nvidia-persistenced.service.d/gpufleet.conf /etc/systemd/system/nvidia-persistenced.service.d/gpufleet.conf
install -D -m 644 etc/udev/rules.d/99-gpufleet.rules /etc/udev/rules.d/99-gpufleet.rules
install -D -m 644 usr/local/lib/gpufleet/cards.sh /usr/local/lib/gpufleet/cards.sh
install -D -m 755 usr/local/sbin/gpufleet-apply /usr/local/sbin/gpufleet-apply
install -D -m 755 usr/local/sbin/gpufleet-check /usr/local/sbin/gpufleet-check
systemd-sysusers /etc/sysusers.d/gpufleet.conf

# Access first, so that no later step can keep a removed user in.
status=0
/usr/local/sbin/gpufleet-apply || status=$?

systemctl daemon-reload
systemctl enable gpufleet-access.service
if $options_changed || ! options_are_active; then
  rebuild_initramfs
fi

echo "Installed pool $pool. Users whose cards changed must log out and in again."
exit $status
