#!/bin/sh
# Written by gpufleet. Edit the spec and render again.
# Runs on the scheduler, and can run again. Execute nodes read its results from the shared folder.
set -eu
PATH=$PATH:/root/bin
umask 022

if ! command -v azslurm >/dev/null; then
  echo "gpufleet: there is no azslurm here, so this is not the scheduler; nothing to do"
  exit 0
fi
files=$(dirname "$0")/../files
if ! azure=$(readlink -e /etc/slurm/azure.conf); then
  echo "gpufleet: /etc/slurm/azure.conf is missing; run this after the Slurm project" >&2
  exit 1
fi
home=${azure%/*}/gpufleet

install -d "$home" /etc/systemd/system/slurmctld.service.d
install -m 644 "$files/pools" "$home/"
for script in patch mps-hook task-prolog; do
  [ ! -e "$files/$script" ] || install -m 755 "$files/$script" "$home/"
done

# `azslurm scale` writes azure.conf and gres.conf anew and then restarts slurmctld, so each start
# patches them again: as root (+), and without keeping the scheduler down if that fails (-).
cat >/etc/systemd/system/slurmctld.service.d/gpufleet.conf <<END
[Service]
ExecStartPre=-+$home/patch
END
systemctl daemon-reload

"$home/patch"
systemctl try-restart slurmctld
