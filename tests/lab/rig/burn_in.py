"""A stand-in that ends the burn-in's pods, and serves their logs as a kubelet does."""

import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.lab.rig.api import labels_of, name_of
from tests.lab.rig.kubelet import NODES, PODS

JOB_NAME = "training.kubeflow.org/job-name"


@contextmanager
def serving_logs(lab):
    """Gives the logs by pod, for the caller to fill."""
    logs = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            _, _, _, pod, container = self.path.partition("?")[0].split("/")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(logs[pod].encode() if container == "main" else b"")

        def log_message(self, *arguments):
            pass

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(lab.plane.certificate, lab.plane.certificate.with_suffix(".key"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": server.server_port}},
        }
        for node in lab.api.list(NODES):
            lab.api.patch(NODES, node, {"status": status}, "/status")
        yield logs
        server.shutdown()


def end_tests(lab, logs, run_test):
    """Ends each test whose pods all run. `run_test` gives its log and phase, by its nodes."""
    pods = [p for p in lab.api.list(PODS) if p["metadata"]["namespace"] == "accept"]
    running = [pod for pod in pods if pod["status"]["phase"] == "Running"]
    for pod in running:
        nodes, job = [pod["spec"]["nodeName"]], labels_of(pod).get(JOB_NAME)
        if job:
            workers = [p for p in running if name_of(p).startswith(f"{job}-worker")]
            nodes = [each["spec"]["nodeName"] for each in sorted(workers, key=name_of)]
        if not job or ("launcher" in name_of(pod) and len(nodes) == 2):
            logs[name_of(pod)], phase = run_test(nodes)
            lab.api.patch(PODS, pod, {"status": {"phase": phase}}, "/status")
