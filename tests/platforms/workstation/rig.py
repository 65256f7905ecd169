"""A workstation with real device nodes and accounts, and stand-ins for the driver's files."""

from tests.support.machine import readme_commands

WORKSTATION = """
apiVersion: gpufleet/v1
platform: workstation
pools:
  p: {nodes: ws1, gpu: rtx-a5000, gpusPerNode: 4}
tenants:
  a: {users: [alice], devices: 0}
"""
ADDRESSES = ["0000:17:00.0", "0000:65:00.0", "0000:b3:00.0", "0000:ca:00.0"]
UVM_MAJOR = 4001


class Workstation:
    def __init__(self, box, repo, cluster):
        self.box, self.repo, self.cluster = box, repo, cluster
        self.minors = {}
        box.record_calls("systemctl", "update-initramfs", "modprobe")
        box.write("/tmp/devices", f"Character devices:\n195 nvidia\n{UVM_MAJOR} nvidia-uvm\n")
        box.run("mount --bind /tmp/devices /proc/devices")
        box.write("/proc/driver/nvidia/params", "ModifyDeviceFiles: 0\n")
        self.plug([0, 1, 2, 3])

    def plug(self, minors):
        """The minor number of each card in PCI order; None for one that has fallen off the bus."""
        cards = zip(ADDRESSES, minors, strict=True)
        self.minors = {address: minor for address, minor in cards if minor is not None}
        self.box.plug_cards(self.minors)

    def follow_readme(self, script, **options):
        self.repo.run("render")
        commands = readme_commands(self.repo, self.cluster, script)
        return self.box.run(commands, cwd=f"/mnt/repo/overlays/{self.cluster}", **options)

    def install(self, **options):
        return self.follow_readme("./install.sh", **options)

    def opens(self, user):
        """The cards, by PCI order, that a new process of the user may open.

        Without a driver the kernel still checks permission first, and then finds no device.
        """
        allowed = []
        for address, minor in self.minors.items():
            error = self.box.run(f": <>/dev/nvidia{minor}", user=user, status=1).stderr
            if "No such device or address" in error:
                allowed.append(ADDRESSES.index(address))
            else:
                assert "Permission denied" in error
        return allowed

    def check(self, status):
        return self.box.output("gpufleet-check", status=status).splitlines()
