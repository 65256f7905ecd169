"""The kubelet's side of the device plugin API, with messages from Kubernetes' own api.proto."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import grpc
import pytest

from tests.lab.programs import module_folder

_TIMEOUT = 30


class Resource(NamedTuple):
    healthy: int
    # Whether the plugin refuses a container that asks for two.
    one_at_most: bool


class Kubelet:
    """Serves kubelet.sock in `folder`, and notes in `resources` what each plugin offers."""

    def __init__(self, folder):
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(module_folder("k8s.io/kubelet") / "pkg/apis/deviceplugin/v1beta1")
            self._messages, self._services = grpc.protos_and_services("api.proto")
        self.resources = {}
        folder.mkdir()
        # A socket's path holds about a hundred bytes, which a temporary folder may use up.
        self._folder = os.open(folder, os.O_RDONLY)
        self._threads = ThreadPoolExecutor(1)
        self._server = grpc.server(self._threads)
        self._services.add_RegistrationServicer_to_server(self, self._server)
        self._server.add_insecure_port(self._address("kubelet.sock"))
        self._server.start()

    def close(self):
        self._server.stop(None).wait()
        self._threads.shutdown()
        os.close(self._folder)

    def Register(self, request, context):
        # Before the answer, so that the plugin cannot stop until it has been asked everything.
        own_connection = [("grpc.use_local_subchannel_pool", 1)]
        with grpc.insecure_channel(self._address(request.endpoint), own_connection) as channel:
            plugin = self._services.DevicePluginStub(channel)
            devices = next(plugin.ListAndWatch(self._messages.Empty(), timeout=_TIMEOUT)).devices
            healthy = sorted({device.ID for device in devices if device.health == "Healthy"})
            self._allocate(plugin, healthy[:1])
            one_at_most = self._refuses(plugin, healthy[:2])
        self.resources[request.resource_name] = Resource(len(healthy), one_at_most)
        return self._messages.Empty()

    def _address(self, name):
        return f"unix:/proc/self/fd/{self._folder}/{name}"

    def _allocate(self, plugin, ids):
        request = self._messages.AllocateRequest(container_requests=[{"devices_ids": ids}])
        plugin.Allocate(request, timeout=_TIMEOUT)

    def _refuses(self, plugin, ids):
        try:
            self._allocate(plugin, ids)
        except grpc.RpcError as error:
            if "maximum request size" not in error.details():
                raise
            return True
        return False
