"""Talks to the API server without kubectl, which is too slow to be called in a loop."""

import http.client
import json
import ssl
import threading
from contextlib import closing, suppress


class Refused(Exception):
    pass


def name_of(obj):
    return obj["metadata"]["name"]


def labels_of(obj):
    return obj["metadata"].get("labels", {})


def condition(obj, kind):
    found = obj.get("status", {}).get("conditions") or ()
    return next((each for each in found if each["type"] == kind), {})


class Api:
    def __init__(self, plane):
        self.plane = plane
        self.closed = threading.Event()
        self._tls = ssl.create_default_context(cafile=plane.certificate)
        self._watches = {}
        self._lock = threading.Lock()

    def _send(self, method, path, body=None):
        address = self.plane.url.removeprefix("https://")
        connection = http.client.HTTPSConnection(address, context=self._tls)
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {
            "Authorization": f"Bearer {self.plane.token}",
            "Content-Type": f"application/{kind}",
        }
        try:
            connection.request(method, path, body and json.dumps(body), headers)
        except OSError:
            connection.close()
            raise
        return closing(connection)

    def call(self, method, path, body=None):
        """The answer, or None where the object is missing or someone else was first."""
        with self._send(method, path, body) as connection, connection.getresponse() as response:
            text = response.read()
        if response.status in (404, 409):
            return None
        if response.status >= 300:
            raise Refused(f"{method} {path}: {text.decode()}")
        return json.loads(text)

    def list(self, resource):
        """`resource` is `v1/pods` or `apps/v1/daemonsets`. It is empty until its CRD exists."""
        return (self.call("GET", path(resource)) or {}).get("items") or []

    def get(self, resource, name, namespace=None):
        return self.call("GET", path(resource, namespace, name))

    def create(self, resource, obj):
        return self.call("POST", path(resource, obj["metadata"].get("namespace")), obj)

    def patch(self, resource, obj, patch, part=""):
        return self.call("PATCH", path_of(resource, obj) + part, patch)

    def annotate(self, resource, obj, annotations):
        return self.patch(resource, obj, {"metadata": {"annotations": annotations}})

    def watched(self, resource):
        """Like `list`, from a copy that a watch keeps current. It may lag a little."""
        with self._lock:
            if resource not in self._watches:
                self._watches[resource] = {}
                threading.Thread(target=self._watch, args=[resource], daemon=True).start()
        return list(self._watches[resource].values())

    def _watch(self, resource):
        # A watch ends with an error while the server or the CRD is new, and when the lab closes.
        while not self.closed.is_set():
            with suppress(OSError, http.client.HTTPException, Refused, ValueError):
                if listed := self.call("GET", path(resource)):
                    self._follow(resource, listed)
            self.closed.wait(0.5)

    def _follow(self, resource, listed):
        objects = {obj["metadata"]["uid"]: obj for obj in listed["items"] or ()}
        self._watches[resource] = objects
        query = f"?watch=1&resourceVersion={listed['metadata']['resourceVersion']}"
        with self._send("GET", path(resource) + query) as link, link.getresponse() as events:
            for event in map(json.loads, events):
                if event.get("type") == "DELETED":
                    objects.pop(event["object"]["metadata"]["uid"], None)
                elif event.get("type") in ("ADDED", "MODIFIED"):
                    objects[event["object"]["metadata"]["uid"]] = event["object"]
                else:
                    return


def path(resource, namespace=None, name=None):
    version, _, plural = resource.rpartition("/")
    parts = ["/api" if version == "v1" else "/apis", version]
    parts += ["namespaces", namespace] if namespace else []
    return "/".join(filter(None, [*parts, plural, name]))


def path_of(resource, obj):
    return path(resource, obj["metadata"].get("namespace"), name_of(obj))
