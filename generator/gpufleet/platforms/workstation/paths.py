"""Where each file lies in a workstation's tree, and below / on its machines."""

ACCESS = "etc/gpufleet/access.conf"
MODPROBE = "etc/modprobe.d/zz-gpufleet.conf"
SYSUSERS = "etc/sysusers.d/gpufleet.conf"
UNIT = "etc/systemd/system/gpufleet-access.service"
PERSISTENCED = "etc/systemd/system/nvidia-persistenced.service.d/gpufleet.conf"
UDEV = "etc/udev/rules.d/99-gpufleet.rules"
LIBRARY = "usr/local/lib/gpufleet/cards.sh"
APPLY = "usr/local/sbin/gpufleet-apply"
CHECK = "usr/local/sbin/gpufleet-check"

INSTALL = "install.sh"
UNINSTALL = "uninstall.sh"
