"""A server's model files, its pod, and who can reach it."""

from collections.abc import Iterator

from gpufleet.extension import shared_rules
from gpufleet.extension.inheritance import is_written_here, no_effect
from gpufleet.extension.inspection import blame
from gpufleet.extension.object_checks import Flaw, blame_each
from gpufleet.extension.rules import Outcome, Problem, checks_model, checks_outcome, error, warning
from gpufleet.features.gpu.rules.final_drivers import final_drivers, is_before
from gpufleet.features.vllm import options as o
from gpufleet.features.vllm.build import API_PATH, download_gib, downloads, uses_the_hub
from gpufleet.features.vllm.catalogue import matching
from gpufleet.features.vllm.configs import find_model
from gpufleet.features.vllm.fields import VllmFields
from gpufleet.features.vllm.figures import Server, servers
from gpufleet.features.vllm.rules.fit import problem
from gpufleet.kube.objects import Object, describe, dig, dig_map, dig_maps, text
from gpufleet.kube.quantities import GIB, amount
from gpufleet.model.cluster import Cluster

_VLLM = "vllm-project/vllm"
# The first version that has every option that gpufleet passes.
_OLDEST = 19

NO_MODEL = error(
    "model-cannot-be-fetched",
    reason="A server stops at every start if its model is gated and it has no token, if an air gap "
    "cuts it off from the hub, or if its folder is on no volume.",
    fix="Put the model on a volume, and give that folder as `model`.",
    source=f"{_VLLM} vllm/engine/arg_utils.py",
)
OPEN = warning(
    "server-open-to-all",
    reason="Whoever reaches the host can use the GPUs. The key guards only /v1, and other paths, "
    "such as /invocations, run the model without it.",
    fix="Add `apiKey: {secret: <name>, key: <key>}`. If a gateway checks who calls, `ignore` this.",
    source=f"{_VLLM} docs/usage/security.md",
)
BROKEN_POD = error(
    "server-cannot-start",
    reason="vLLM 0.35 needs driver 580, a home to write to, time to load, and /dev/shm for several "
    "GPUs. The probes and the Service expect it on the container's port.",
    fix="Leave that as gpufleet sets it.",
    source=f"{_VLLM} docs/deployment/k8s.md; docs/getting_started/installation/",
)
ROLLOUT_STALLS = warning(
    "rollout-needs-spare-gpu",
    reason="A new pod that must be ready before an old one leaves waits for a GPU for ever, or "
    "finds a shared GPU's memory taken.",
    fix="Leave `maxSurge: 0`.",
    source="Kubernetes' Deployment strategy",
)


def _mounts(server: Server) -> list[dict[str, object]]:
    return dig_maps(server.container.fields, "volumeMounts")


def _is_under(path: str, mount: dict[str, object]) -> bool:
    return f"{path}/".startswith(f"{text(mount, 'mountPath').rstrip('/')}/")


@checks_outcome(NO_MODEL)
def models_can_be_had(outcome: Outcome) -> Iterator[Problem]:
    for server in servers(outcome.cluster, outcome.built):
        spec, variables, at = (
            server.spec,
            server.container.variables,
            (*server.workload.path, "model"),
        )
        has_token = not variables.keys().isdisjoint(("HF_TOKEN", "HF_TOKEN_PATH", "HF_HOME"))
        has_token |= bool(
            server.container.fields.get("envFrom") or server.options.text("--hf-token")
        )
        if spec.is_local:
            # An image of the user's own may hold it.
            if not (spec.image or any(_is_under(spec.model, each) for each in _mounts(server))):
                yield Problem(at, f"no volume holds {spec.model}", "Mount it, under `volumes`.")
        elif uses_the_hub(variables) and outcome.cluster.spec.airgap:
            fix = f"{NO_MODEL.fix} Or name a mirror of the hub in HF_ENDPOINT, under `env`."
            yield Problem(at, f"an air-gapped cluster cannot download {spec.model}", fix)
        elif uses_the_hub(variables) and server.setup.model.is_gated and not has_token:
            fix = "Accept its licence at the hub, and add `token: {secret: <name>, key: <key>}`."
            yield Problem(
                at, f"{spec.model} is gated, and {server.workload.name} has no token", fix
            )


@checks_model(shared_rules.CLAIM_UNUSABLE)
def the_claim_can_be_written(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(VllmFields):
        storage = workload.fields(VllmFields).storage
        if storage and storage.access_mode == "ReadOnlyMany":
            message = "vLLM cannot write its caches to a ReadOnlyMany claim"
            yield Problem((*workload.path, "storage", "accessMode"), message)


@checks_model(shared_rules.MODEL_TOO_LARGE)
def the_model_fits_its_claim(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(VllmFields):
        spec = workload.fields(VllmFields)
        if spec.storage and (size := amount(spec.storage.size)):
            gib = download_gib(spec, find_model(cluster, spec.model)) or 0
            if size < gib * GIB:
                message = f"the model has {gib:.0f}Gi, and the claim {spec.storage.size}"
                yield Problem((*workload.path, "storage", "size"), message, "Remove `size`.")


def _paths(obj: Object, service: str) -> Iterator[str]:
    """Those by which an Ingress, a Route or an HTTPRoute leads to the Service."""
    if text(obj, "spec", "to", "name") == service:
        yield text(obj, "spec", "path")
    if text(obj, "spec", "defaultBackend", "service", "name") == service:
        yield "/"
    for rule in dig_maps(obj, "spec", "rules"):
        for path in dig_maps(rule, "http", "paths"):
            if text(path, "backend", "service", "name") == service:
                yield text(path, "path")
        if any(each.get("name") == service for each in dig_maps(rule, "backendRefs")):
            yield from (text(test, "path", "value") for test in dig_maps(rule, "matches") or [{}])


@checks_outcome(OPEN)
def exposed_servers_have_a_key(outcome: Outcome) -> Iterator[Problem]:
    for server in servers(outcome.cluster, outcome.built):
        name, fields = server.workload.name, server.container.fields
        has_key = server.container.variables.get("VLLM_API_KEY", "") != ""
        has_key |= bool(server.options.text("--api-key") or fields.get("envFrom"))
        for obj in outcome.built.objects("Ingress", "Route", "HTTPRoute", "Service"):
            if text(obj, "metadata", "namespace") != server.workload.namespace:
                continue
            paths = list(_paths(obj, name))
            if obj["metadata"]["name"] == name and text(obj, "spec", "type") in (
                "LoadBalancer",
                "NodePort",
            ):
                paths.append("/")
            if any(not path.startswith(API_PATH) for path in paths):
                message = f"{describe(obj)} exposes more of {name} than {API_PATH}, with no key"
                yield blame(outcome, obj, "/", message, f"Route only the prefix {API_PATH}.")
            elif paths and not has_key:
                key = "expose" if server.spec.expose else "model"
                yield Problem(
                    (*server.workload.path, key), f"{name} is exposed, and has no `apiKey`"
                )


def _pod_flaws(server: Server) -> Iterator[Flaw]:
    fields, variables = server.container.fields, server.container.variables
    ports = [str(each.get("containerPort")) for each in dig_maps(fields, "ports")]
    if (port := server.options.text("--port")) and port not in ports:
        yield "--port", f"listens on port {port[:20]}, where nothing reaches it", "Remove --port."
    if server.options.text("--host") in ("localhost", "127.0.0.1", "::1"):
        yield "--host", "listens only within its pod", "Remove --host."
    has_time = fields.get("startupProbe") or dig(fields, "livenessProbe", "initialDelaySeconds")
    if fields.get("livenessProbe") and not has_time:
        yield "startupProbe", "has no startup probe, so it is killed while it loads"
    if server.gpus > 1 and not any(_is_under("/dev/shm", each) for each in _mounts(server)):
        if not (server.offer.sharing or dig(server.container.template, "spec", "hostIPC")):
            yield "/dev/shm", "has several GPUs, and no /dev/shm"
    elif server.gpus > 1 and 0 < (amount(server.spec.shm) or 0) < GIB // 4:
        yield (
            "/dev/shm",
            "has less than the 256Mi of /dev/shm that several GPUs need",
            "Remove `shm`.",
        )
    home, context = variables.get("HOME") or "/root", dig_map(fields, "securityContext")
    context = dig_map(server.container.template, "spec", "securityContext") | context
    is_confined = context.get("runAsNonRoot") or context.get("readOnlyRootFilesystem")
    writable = (each for each in _mounts(server) if not each.get("readOnly"))
    if is_confined and not (home.startswith("/tmp") or any(_is_under(home, m) for m in writable)):
        yield "HOME", f"cannot write to its home, {home[:80]}"


@checks_outcome(BROKEN_POD)
def pods_can_start(outcome: Outcome) -> Iterator[Problem]:
    for server in servers(outcome.cluster, outcome.built):
        yield from blame_each(outcome, server.demand.obj, _pod_flaws(server))


@checks_outcome(BROKEN_POD)
def drivers_run_the_image(outcome: Outcome) -> Iterator[Problem]:
    for server in servers(outcome.cluster, outcome.built):
        image, variables = text(server.container.fields, "image"), server.container.variables
        needs_cuda_13 = "vllm-openai:v0." in image and server.setup.version > 32
        if not needs_cuda_13 or "VLLM_ENABLE_CUDA_COMPATIBILITY" in variables:
            continue
        for final in final_drivers(outcome):
            if final.pool is server.pool and is_before(has := final.driver.version, "580"):
                message = f"vLLM needs driver 580, and pool {server.pool.name} has {has}"
                fix = (
                    "Upgrade the driver. On a data-centre card with branch 535 or 570, "
                    '`VLLM_ENABLE_CUDA_COMPATIBILITY: "1"` in `env` will do.'
                )
                yield Problem(server.workload.path, message, fix, about=server.pool.path)
                break


@checks_outcome(shared_rules.VERSION_NOT_TESTED)
def images_know_our_options(outcome: Outcome) -> Iterator[Problem]:
    for server in servers(outcome.cluster, outcome.built):
        if server.setup.version < _OLDEST and not server.spec.command:
            message = f"vLLM 0.{server.setup.version} may not know the options that gpufleet passes"
            fix = "Use a newer image, or give the whole `command`."
            yield problem(outcome, server, "vllm-openai", "image", message, fix)


@checks_outcome(ROLLOUT_STALLS)
def rollouts_need_no_spare_gpu(outcome: Outcome) -> Iterator[Problem]:
    for server in servers(outcome.cluster, outcome.built):
        obj, pool, resource = server.demand.obj, server.pool, server.offer.resource
        strategy = dig_map(obj, "spec", "strategy")
        limit = dig_map(strategy, "rollingUpdate").get("maxUnavailable", "25%")
        percent = str(limit).removesuffix("%")
        may_leave = (
            int(percent) * server.demand.pods // 100
            if percent != str(limit) and percent.isdigit()
            else limit
        )
        surges = str(dig(strategy, "rollingUpdate", "maxSurge")) not in ("0", "0%")
        if strategy.get("type") == "Recreate" or may_leave or not surges:
            continue
        used = outcome.capacity.used[pool.name].get(resource, 0)
        if pool.advertised[resource] * pool.in_service - used < server.gpus:
            message = f"{describe(obj)} replaces no pod until pool {pool.name} has a spare GPU"
            yield blame(outcome, obj, "strategy", message)


@checks_model(shared_rules.NO_EFFECT)
def keys_reach_the_server(cluster: Cluster) -> Iterator[Problem]:
    for workload in cluster.workloads_of(VllmFields):
        spec, path = workload.fields(VllmFields), workload.path
        options = o.Options(spec.args)
        if spec.command or options.text(o.CONTEXT):
            why = "beside `command`" if spec.command else f"beside {o.CONTEXT} in `args`"
            yield from no_effect(cluster, (*path, "context"), why)
        if "VLLM_API_KEY" in spec.env or options.text("--api-key"):
            yield from no_effect(cluster, (*path, "apiKey"), "beside a key in `env` or `args`")
        if "HF_TOKEN" in spec.env or not downloads(spec):
            why = "for a folder" if spec.is_local else "beside HF_TOKEN in `env`"
            yield from no_effect(cluster, (*path, "token"), why)


@checks_model(shared_rules.UNUSED)
def described_models_are_served(cluster: Cluster) -> Iterator[Problem]:
    names = list(cluster.spec.models)
    served = cluster.workloads_of(VllmFields) if names else []
    used = {matching(each.fields(VllmFields).model, names) for each in served}
    for name in names if cluster.complete else ():
        if name not in used and is_written_here(cluster, ("models", name)):
            yield Problem(("models", name), f"no workload serves {name}")
