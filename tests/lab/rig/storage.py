"""A stand-in for a default StorageClass: each claim gets a volume."""

from tests.cluster.syncing import volume_for


class Provisioner:
    def __init__(self, api):
        self.api, self.served = api, set()

    def tick(self):
        for claim in self.api.watched("v1/persistentvolumeclaims"):
            if claim["metadata"]["uid"] not in self.served:
                self.served.add(claim["metadata"]["uid"])
                self.api.create("v1/persistentvolumes", volume_for(claim))
