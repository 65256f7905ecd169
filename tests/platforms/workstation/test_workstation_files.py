"""What the machine's own programs will read at boot."""

import configparser
import subprocess

from gpufleet.platforms.workstation import paths
from tests.platforms.workstation.rig import WORKSTATION
from tests.support.programs import program


def unit(repo, path):
    parser = configparser.ConfigParser()
    parser.read_string(repo.cluster(WORKSTATION).compiled().outcome.built.files[path])
    return parser


def test_modprobe_tells_the_driver_to_leave_the_nodes_alone(repo, tmp_path):
    repo.cluster(WORKSTATION).run("render")
    # A folder, because modprobe passes over files whose names do not end in .conf.
    folder = repo.root / "overlays/c/etc/modprobe.d"
    command = [program("modprobe"), "--dirname", tmp_path, "--config", folder, "--showconfig"]
    lines = subprocess.check_output(command, text=True).splitlines()
    (options,) = [line.split() for line in lines if line.startswith("options nvidia ")]
    assert {"NVreg_ModifyDeviceFiles=0", "NVreg_DeviceFileMode=0660"} <= set(options)


def test_access_is_set_before_anyone_can_log_in(repo):
    access = unit(repo, paths.UNIT)
    assert "systemd-user-sessions.service" in access["Unit"]["Before"].split()
    assert "systemd-sysusers.service" in access["Unit"]["After"].split()
    assert access["Install"]["WantedBy"] == "multi-user.target"


def test_persistenced_gets_the_group_of_every_card(repo):
    groups = unit(repo, paths.PERSISTENCED)["Service"]["SupplementaryGroups"]
    assert groups.split() == [f"gpufleet-gpu{index}" for index in range(4)]


def test_a_machine_is_in_one_pool(repo):
    repo.cluster(WORKSTATION, "pools: {q: {nodes: ws1, gpu: t4, gpusPerNode: 1}}")
    assert repo.rules() == ["node-in-two-pools"]
