#!/bin/sh
# Written by gpufleet. Edit the spec and render again.
# Removes what install.sh put on this machine.
set -eu
cd "$(dirname "$0")"
# shellcheck source=/dev/null
. ./usr/local/lib/gpufleet/cards.sh
need_root

[ ! -e /etc/systemd/system/gpufleet-access.service ] || systemctl disable gpufleet-access.service
rm -f /etc/gpufleet/access.conf
rm -f /etc/modprobe.d/zz-gpufleet.conf
rm -f /etc/sysusers.d/gpufleet.conf
rm -f /etc/systemd/system/gpufleet-access.service
rm -f /etc/systemd/system/nvidia-persistenced.service.d/gpufleet.conf
rm -f /etc/udev/rules.d/99-gpufleet.rules
rm -f /usr/local/lib/gpufleet/cards.sh
rm -f /usr/local/sbin/gpufleet-apply
rm -f /usr/local/sbin/gpufleet-check
rmdir /etc/gpufleet /usr/local/lib/gpufleet 2>/dev/null || :
systemctl daemon-reload

# A later group can get the id of a deleted one, and with it the card.
close_cards
for group in $(card_groups); do
  groupdel "$group"
done
rebuild_initramfs

echo "Uninstalled. The cards are root's until you reboot; after that, the driver's defaults apply."
