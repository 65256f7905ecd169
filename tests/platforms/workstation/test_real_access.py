"""The example's scripts on real device nodes, with real accounts."""

import pytest

from tests.platforms.workstation.rig import ADDRESSES, UVM_MAJOR, Workstation
from tests.support.machine import machine
from tests.support.programs import program

SPEC = "clusters/lab-workstation.yaml"
OPEN_TO_ALL = "for n in 0 1 2 3; do rm -f /dev/nvidia$n; mknod -m 666 /dev/nvidia$n c 195 $n; done"


@pytest.fixture
def lab(repo):
    for name in ("systemd-sysusers", "gpasswd"):
        program(name)
    with machine(repo.examples("lab-workstation"), "lambda-quad") as box:
        yield Workstation(box, repo, "lab-workstation")


def pin(lab, addresses):
    lab.repo.edit(SPEC, "gpusPerNode: 4", f"gpusPerNode: 4\n    pciAddresses: {addresses}")


@pytest.mark.parametrize("minors", [[0, 1, 2, 3], [2, 0, 3, 1]])
def test_each_user_opens_only_their_cards_until_they_are_removed(lab, minors):
    lab.plug(minors)
    lab.box.run(OPEN_TO_ALL)
    assert lab.opens("carol") == [0, 1, 2, 3]
    lab.install()
    assert [lab.opens(user) for user in ("alice", "bob", "carol")] == [[0, 2, 3], [1, 2, 3], []]
    assert lab.check(0) == ["ok: this machine matches pool lambda"]

    lab.repo.edit(SPEC, "[alice, bob]", "[alice]").edit(SPEC, "[bob]", "[]")
    lab.install()
    assert [lab.opens(user) for user in ("alice", "bob", "root")] == [[0, 2, 3], [], [0, 1, 2, 3]]
    assert lab.box.output(f"stat -c '%U:%G %a' /dev/nvidia{minors[1]}") == "root:root 600"
    assert lab.box.output("id -Gn bob") == "bob"


def test_access_follows_the_cards_when_the_driver_numbers_them_anew(lab):
    lab.install()
    lab.plug([3, 2, 1, 0])
    assert len(lab.check(1)) == 4
    lab.box.run("gpufleet-apply")
    assert (lab.opens("alice"), lab.opens("bob")) == ([0, 2, 3], [1, 2, 3])


def test_after_a_boot_it_makes_the_nodes_that_the_driver_no_longer_does(lab):
    lab.install()
    lab.box.run("rm -r /dev/nvidia* /dev/char; gpufleet-apply")
    nodes = lab.box.output("cd /dev; stat -c '%n %Hr:%Lr %a' nvidia-* nvidiactl", user="carol")
    assert nodes.splitlines() == [
        "nvidia-modeset 195:254 666",
        f"nvidia-uvm {UVM_MAJOR}:0 666",
        f"nvidia-uvm-tools {UVM_MAJOR}:1 666",
        "nvidiactl 195:255 666",
    ]
    assert lab.box.output("readlink -e /dev/char/195:2", user="carol") == "/dev/nvidia2"


def test_a_node_with_the_wrong_number_is_replaced(lab):
    lab.box.run("mknod -m 666 /dev/nvidia0 c 195 1")
    lab.install()
    assert lab.box.output("stat -c %Lr /dev/nvidia0") == "0"


def test_addresses_pin_the_indexes_and_a_lost_card_shifts_nothing(lab):
    pin(lab, ["00000000:CA:00.0", *ADDRESSES[2::-1]])
    lab.install()
    assert (lab.opens("alice"), lab.opens("bob")) == ([0, 1, 3], [0, 1, 2])
    lab.plug([None, 0, 1, 2])
    assert "no card at 0000:17:00.0" in lab.box.run("gpufleet-apply", status=1).stderr
    assert (lab.opens("alice"), lab.opens("bob")) == ([1, 3], [1, 2])
    assert lab.check(1) == ["drift: the driver has no card at 0000:17:00.0"]


def test_a_card_that_the_spec_lacks_is_roots(lab):
    lab.repo.edit(SPEC, "gpusPerNode: 4", "gpusPerNode: 3").edit(SPEC, "2-3", "2")
    lab.box.run(OPEN_TO_ALL)
    lab.install()
    assert (lab.opens("alice"), lab.opens("root")) == ([0, 2], [0, 1, 2, 3])
    assert "0000:ca:00.0 is not in the spec" in lab.check(0)[0]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("rm -r /proc/driver/nvidia/gpus/0000:17:00.0", "the driver has 3 cards, not 4"),
        ("hostname other", "no single pool has this machine, other"),
        ("rm /etc/gpufleet/access.conf", "every card is closed"),
        ("groupdel gpufleet-gpu3", "every card is closed"),
        ("echo >/proc/driver/nvidia/gpus/0000:ca:00.0/information", "every card is closed"),
        (": >/tmp/devices; ln -sf /bin/false /usr/local/bin/modprobe", "every card is closed"),
    ],
)
def test_a_failure_leaves_the_cards_closed(lab, fault, message):
    lab.install()
    lab.box.run(f"{OPEN_TO_ALL}; {fault}")
    done = lab.box.run("gpufleet-apply", status=None)
    assert done.returncode and message in done.stderr
    assert (lab.opens("alice"), lab.opens("root")) == ([], [0, 1, 2, 3])


def test_an_unknown_user_is_not_created_and_does_not_stop_a_revocation(lab):
    lab.install()
    lab.repo.edit(SPEC, "[alice, bob]", "[alice, bbo]")
    assert "there is no user bbo" in lab.install().stderr
    assert (lab.opens("alice"), lab.opens("bob")) == ([0, 2, 3], [1])
    lab.box.run("getent passwd bbo", status=2)
    assert lab.check(1)[0].startswith("drift: bbo is not in gpufleet-gpu2")


def test_a_member_whose_account_is_gone_can_be_removed(lab):
    lab.install()
    lab.box.run("sed -i /^bob:/d /etc/passwd")
    lab.repo.edit(SPEC, "[alice, bob]", "[alice]").edit(SPEC, "[bob]", "[]")
    lab.install()
    assert lab.opens("alice") == [0, 2, 3]
    lab.box.run("grep '^gpufleet.*bob' /etc/group", status=1)


def test_each_machine_takes_its_own_pool(lab):
    other = "pools:\n  desk: {nodes: 'Desk[1-2]', gpu: rtx-a5000, gpusPerNode: 4}"
    lab.repo.edit(SPEC, "pools:", other).edit(SPEC, "devices: 2-3", "devices: 2-3, pools: [lambda]")
    lab.box.run("hostname desk2.lab.example")
    lab.install()
    assert (lab.opens("alice"), lab.opens("bob")) == ([0], [1])


def test_install_changes_nothing_on_another_machine_or_for_a_user(lab):
    assert "run this as root" in lab.install(user="alice", status=2).stderr
    lab.box.run("hostname other")
    assert "no single pool has this machine" in lab.install(status=1).stderr
    assert lab.box.output("find /etc/ /usr/local -name '*gpufleet*'") == ""


def test_the_initramfs_is_rebuilt_until_the_options_are_active(lab):
    rebuild = "update-initramfs -u -k all"
    lab.box.write("/proc/driver/nvidia/params", "ModifyDeviceFiles: 1\n")
    assert "reboot" in lab.install().stderr
    assert lab.box.calls()[1:] == ["systemctl enable gpufleet-access.service", rebuild]
    assert "NVreg_ModifyDeviceFiles=0; reboot" in lab.check(1)[0]
    lab.box.write("/proc/driver/nvidia/params", "ModifyDeviceFiles: 0\n")
    assert "reboot" not in lab.install().stderr
    assert rebuild not in lab.box.calls()


def test_check_reports_drift_and_who_amounts_to_root(lab):
    lab.install()
    lab.box.run("chmod 666 /dev/nvidia1; gpasswd -a carol gpufleet-gpu0")
    lab.box.run("echo docker:x:900:bob >>/etc/group")
    assert lab.check(1) == [
        "drift: carol is in gpufleet-gpu0, but not in the spec; run gpufleet-apply",
        "drift: /dev/nvidia1 is root:gpufleet-gpu1 666, not root:gpufleet-gpu1 660; "
        "run gpufleet-apply",
        "note: bob is in docker, which amounts to root and opens every card",
    ]
    lab.box.run("gpufleet-apply")
    assert lab.check(0)[-1].startswith("ok")


def test_check_reports_a_removed_user_who_has_not_logged_out(lab):
    lab.install()
    lab.box.run("setsid -f sleep 600 >/dev/null 2>&1", user="bob")
    lab.repo.edit(SPEC, "[bob]", "[carol]")
    lab.install()
    assert lab.check(1) == [
        "drift: bob has processes that are still in gpufleet-gpu1; run loginctl terminate-user bob"
    ]


def test_uninstall_leaves_nothing_behind(lab):
    lab.install()
    for _ in range(2):
        lab.follow_readme("./uninstall.sh")
    assert lab.box.output("find /etc/ /usr/local -name '*gpufleet*'") == ""
    lab.box.run("grep gpufleet /etc/group", status=1)
    assert lab.box.output("stat -c '%u:%g %a' /dev/nvidia0") == "0:0 600"
