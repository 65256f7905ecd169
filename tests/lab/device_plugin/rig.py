"""Runs the real device plugin and GPU Feature Discovery (GFD) for one node at a time."""

import os
import subprocess
from pathlib import Path

from tests.lab.device_plugin.kubelet import Kubelet
from tests.lab.device_plugin.machine import Nvml
from tests.lab.programs import lab_program

# Also ends a program that outlives pytest. Without --foreground, signals reach its children too.
_DEADLINE = ["timeout", "--foreground", "--signal=KILL", "60"]
_IN_CONTAINER = ["unshare", "--mount", Path(__file__).with_name("in-container")]


class ProgramFailed(Exception):
    """Not an AssertionError, which a control could take for the difference that it expects."""


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self._plugin = lab_program("nvidia-device-plugin")
        self._gfd = lab_program("gpu-feature-discovery")
        self._nvml = Nvml(folder)
        # The plugin asks the MPS daemon only whether it answers.
        control = folder / "nvidia-cuda-mps-control"
        control.write_text("#!/bin/sh\nread -r question\necho 100.0\n")
        control.chmod(0o755)
        self._kubelet = Kubelet(folder / "sockets")

    def close(self):
        self._kubelet.close()

    def resources(self, setup):
        """What the plugin registers with the kubelet."""
        self._kubelet.resources = {}
        command = [*_DEADLINE, *_IN_CONTAINER, self._plugin]
        with subprocess.Popen(command, **self._options(setup)) as plugin:
            log = ""
            while "Starting Plugins." not in log and (line := plugin.stderr.readline()):
                log += line
            # From that line on, a signal waits until every resource is registered.
            plugin.terminate()
            log += plugin.stderr.read()
        if plugin.returncode or "Failed to start" in log:
            raise ProgramFailed(log[-2000:])
        return self._kubelet.resources

    def labels(self, setup):
        """What GFD asks NFD to put on the node."""
        flags = ["--oneshot", "--use-node-feature-api=false", "--machine-type-file=", "--output="]
        command = [*_DEADLINE, self._gfd, *flags]
        done = subprocess.run(command, stdout=subprocess.PIPE, **self._options(setup))
        if done.returncode:
            raise ProgramFailed(done.stderr[-2000:])
        return dict(line.split("=", 1) for line in done.stdout.splitlines())

    def _options(self, setup):
        (self.folder / "config.yaml").write_text(setup.config)
        environment = {
            "PATH": f"{self.folder}{os.pathsep}{os.environ['PATH']}",
            "CONFIG_FILE": "config.yaml",
            "MPS_ROOT": "/run/nvidia/mps",
            "DP_DISABLE_HEALTHCHECKS": "all",
            **self._nvml.show(setup.machine),
            **setup.environment,
        }
        return {"cwd": self.folder, "env": environment, "stderr": subprocess.PIPE, "text": True}
