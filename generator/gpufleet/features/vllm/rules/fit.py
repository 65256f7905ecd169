"""The model against its GPUs. Each error here is a crash loop, after the download."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpufleet.extension.inspection import at_key, blame, is_changed
from gpufleet.extension.rules import Outcome, Problem, checks_outcome, error, warning
from gpufleet.extension.shared_rules import MEMORY_AT_RISK
from gpufleet.features.gpu.rules.programs import JUDGED_ELSEWHERE
from gpufleet.features.vllm import options as o
from gpufleet.features.vllm.arguments import arguments
from gpufleet.features.vllm.catalogue import known
from gpufleet.features.vllm.figures import Server, servers
from gpufleet.features.vllm.memory import Setup
from gpufleet.findings import close_matches, count, did_you_mean
from gpufleet.kube.objects import text
from gpufleet.model.cluster import WHOLE, Offer, Pool

_VLLM = "vllm-project/vllm vllm"
# With less, a server that takes the longest context that fits is of little use.
_USEFUL = 2048
JUDGED_ELSEWHERE.add("vllm")

DOES_NOT_FIT = error(
    "model-exceeds-gpu-memory",
    reason="The weights and the cache of one request of full length must fit the GPUs' usable "
    "memory. This holds even with nothing left for activations.",
    fix="Use a shorter `context`, more `gpus`, or a larger card.",
    source=f"{_VLLM}/v1/core/kv_cache_planning.py",
)
BARELY_FITS = warning(
    "model-barely-fits",
    reason="vLLM's own needs are an estimate, which public logs show to be off by up to 1 GiB, or "
    "5 GiB on large cards. This server has less than that to spare.",
    fix=DOES_NOT_FIT.fix,
    source=DOES_NOT_FIT.source,
)
NOT_CHECKED = warning(
    "model-not-checked",
    reason="Without a model's shape, gpufleet cannot tell whether it fits.",
    fix="Describe it under `models`, with its config.json and the size of its weights.",
    source="gpufleet's catalogue of models",
)
BAD_SETTING = error(
    "model-cannot-run-so",
    reason="vLLM refuses a context beyond the model's, a split that does not divide its heads and "
    "widths or exceeds the GPUs, and a number format that the card lacks.",
    fix="Remove the option, and gpufleet derives it.",
    source=f"{_VLLM}/config/model.py; {_VLLM}/config/parallel.py",
)
IDLE_GPUS = warning(
    "model-leaves-gpus-idle",
    reason="A server uses as many GPUs as its tensor, pipeline and data splits multiply to.",
    fix="Remove those options, or lower `gpus`.",
    source=f"{_VLLM}/config/parallel.py",
)


def problem(
    outcome: Outcome, server: Server, word: str, key: str, message: str, fix: str | None = None
) -> Problem:
    """At the argument or patch that holds `word`, or else at the workload's `key`."""
    obj = server.demand.obj
    found = blame(outcome, obj, word, message, fix)
    return found if is_changed(outcome, obj) or len(found.path) > 2 else at_key(outcome, found, key)


def _servers(outcome: Outcome) -> Iterator[Server]:
    """Those that no earlier finding explains."""
    for server in servers(outcome.cluster, outcome.built):
        is_unreadable = server.found and server.found.findings
        if not (is_unreadable or outcome.has_consequence(server.pool.path, "capacity")):
            yield server


def _used_gpus(server: Server) -> int:
    return server.setup.tensor * server.setup.pipeline * (server.options.count(*o.DATA) or 1)


def _setting_flaw(server: Server) -> tuple[str, str, str, str | None] | None:
    """The word and the key at fault, the flaw, and a fix."""
    setup, model, gpus = server.setup, server.setup.model, server.gpus
    may_exceed = "VLLM_ALLOW_LONG_MAX_MODEL_LEN" in server.container.variables or setup.gap
    split = server.options.first_of((*o.TENSOR, *o.PIPELINE, *o.DATA)) or "--"
    if gpus > 1 and (server.offer.sharing or server.offer.key != WHOLE):
        parts = "shares" if server.offer.sharing else "MIG instances"
        return "nvidia.com/", "gpus", f"{gpus} {parts} do not add up to one GPU", "Use `gpus: 1`."
    if _used_gpus(server) > gpus and not server.options.first_of(("--nnodes",)):
        return (
            split,
            "args",
            f"it is split {_used_gpus(server)} ways, on {count(gpus, 'GPU')}",
            None,
        )
    if flaw := setup.split_flaw():
        return split, "gpus", flaw, None
    if (setup.context or 0) > model.context and not may_exceed:
        flaw = f"its context is {model.context:,} tokens, not {setup.context:,}"
        return o.CONTEXT, "context", flaw, f"Use `context: {model.context}` or less."
    if not 0 < (1 if setup.fraction is None else setup.fraction) <= 1:
        return o.FRACTION, "args", f"{o.FRACTION} must be above 0 and at most 1", None
    if flaw := setup.card_flaw():
        word = server.options.first_of((o.CACHE_TYPE, "--dtype")) or "--dtype"
        return (
            word,
            "model",
            f"{flaw} (on the {server.pool.gpu_id})",
            "Use another type, or another pool.",
        )
    return None


@checks_outcome(BAD_SETTING)
def settings_suit_the_model(outcome: Outcome) -> Iterator[Problem]:
    for server in _servers(outcome):
        if found := _setting_flaw(server):
            word, key, flaw, fix = found
            yield problem(
                outcome, server, word, key, f"{server.spec.model} cannot start: {flaw}", fix
            )


@checks_outcome(IDLE_GPUS)
def every_gpu_is_used(outcome: Outcome) -> Iterator[Problem]:
    for server in _servers(outcome):
        is_known = not (server.options.first_of(("--config",)) or _setting_flaw(server))
        if is_known and _used_gpus(server) < server.gpus:
            message = f"{server.workload.name} uses {_used_gpus(server)} of its {server.gpus} GPUs"
            yield problem(outcome, server, "parallel-size", "gpus", message)


def _as_derived(server: Server, pool: Pool, offer: Offer, gpus: int) -> Setup:
    """What gpufleet would make of the same workload elsewhere."""
    spec, image = replace(server.spec, gpus=gpus), text(server.container.fields, "image")
    words = arguments(spec, server.found, pool, offer, image)
    return o.read_setup(server.found, pool, offer, o.Options(words), image)


def _is_good(setup: Setup) -> bool:
    is_usable = setup.capability >= (7, 5) and not (setup.card_flaw() or setup.split_flaw())
    is_long_enough = setup.gap or setup.context or _has_useful_length(setup)
    return is_usable and _has_room(setup) and bool(is_long_enough)


def _has_room(setup: Setup) -> bool:
    """A cache of a fixed size needs no margin itself."""
    spare = setup.budget - setup.weights - setup.overhead - (setup.fixed_cache or 0)
    return setup.is_safe if setup.fixed_cache is None else setup.can_start and spare >= 0


def _has_useful_length(setup: Setup) -> bool:
    length = setup.safe_length if setup.fixed_cache is None else setup.longest()
    return length >= min(_USEFUL, setup.model.context)


def _fewest_gpus(server: Server, pool: Pool, offer: Offer) -> int | None:
    most = offer.devices if offer.key == WHOLE and not offer.sharing else 1
    counts = [n for n in range(1, most + 1) if n & (n - 1) == 0 or n == most]
    return next(
        (n for n in counts if _is_good(_within_share(_as_derived(server, pool, offer, n), offer))),
        None,
    )


def _within_share(setup: Setup, offer: Offer) -> Setup:
    """Time-slicing enforces no limit, but the other shares need the rest."""
    if not (offer.sharing and setup.fraction):
        return setup
    return replace(setup, allowed=min(setup.allowed, setup.fraction * setup.total + 2**-9))


def _ways_out(outcome: Outcome, server: Server, setup: Setup) -> str:
    ways = []
    # The flags of a share follow from the context, so its margin is that of their derivation.
    free = replace(setup, fixed_cache=None, is_extensible=False) if server.offer.sharing else setup
    length = (
        0 if setup.gap else (free.longest() - 32 if server.offer.sharing else setup.safe_length)
    )
    if setup.context and length >= 1024:
        ways.append(f"`context: {length // 1024 * 1024}`")
    gpus = _fewest_gpus(server, server.pool, server.offer)
    if gpus and gpus > server.gpus:
        ways.append(f"`gpus: {gpus}`")
    if not setup.has_fp8_cache and _is_good(replace(free, has_fp8_cache=True)):
        ways.append(f"`args: [{o.CACHE_TYPE}, fp8]`")
    tenant = server.workload.tenant
    pools = (p for p in outcome.cluster.pools.values() if not tenant or p.name in tenant.pools)
    others = (
        (p, each) for p in pools for each in p.offers if (p, each) != (server.pool, server.offer)
    )
    fitting = ((p, each, n) for p, each in others if (n := _fewest_gpus(server, p, each)))
    if best := min(fitting, key=lambda f: f[2] * f[1].memory / f[1].replicas, default=None):
        pool, offer, gpus = best
        profile = f", profile: {offer.key}" * (len(pool.offers) > 1)
        ways.append(f"`pool: {pool.name}{profile}, gpus: {gpus}`")
    if ways:
        return f"It fits with {', or '.join(ways)}."
    topic = server.found.name if server.found and server.found.name in known().models else "models"
    return f"No pool here holds it. Use a smaller or quantized model: `gpufleet explain {topic}`."


def _misfits(outcome: Outcome, *, is_certain: bool) -> Iterator[Problem]:
    for server in _servers(outcome):
        setup = _within_share(server.setup, server.offer)
        if not setup.model.weights_gib or _setting_flaw(server) or setup.capability < (7, 5):
            continue
        fits_at_best = setup.can_start and setup.weights + (setup.fixed_cache or 0) <= setup.budget
        if _is_good(setup) or fits_at_best == is_certain:
            continue
        offer, card = server.offer, server.pool.gpu_id
        unit = card if offer.key == WHOLE else f"{offer.key} instance"
        unit = (
            f"one of {offer.replicas} shares of a {unit}"
            if offer.sharing
            else f"{server.gpus} x {unit}"
        )
        needs = [f"{setup.weights:.1f} GiB for weights"]
        if setup.context and not setup.gap:
            needs.append(f"{setup.request(setup.context):.1f} for {setup.context:,} tokens")
        needs.append(f"about {setup.overhead:g} for vLLM")
        verdict = "does not fit" if is_certain else "may not fit"
        message = (
            f"{server.spec.model} {verdict} {unit}: each has {setup.budget:.1f} GiB to use, and "
            f"needs {', '.join(needs[:-1])} and {needs[-1]}"
        )
        key = (
            "context"
            if setup.weights + setup.overhead < setup.budget and server.spec.context
            else "model"
        )
        word = o.CONTEXT if setup.weights < setup.budget else server.spec.model
        yield problem(outcome, server, word, key, message, _ways_out(outcome, server, setup))


@checks_outcome(DOES_NOT_FIT)
def models_fit(outcome: Outcome) -> Iterator[Problem]:
    return _misfits(outcome, is_certain=True)


@checks_outcome(BARELY_FITS)
def models_have_room_to_spare(outcome: Outcome) -> Iterator[Problem]:
    return _misfits(outcome, is_certain=False)


@checks_outcome(NOT_CHECKED)
def models_are_known(outcome: Outcome) -> Iterator[Problem]:
    for server in _servers(outcome):
        if not (gap := server.setup.gap):
            continue
        name, fix = server.spec.model, "If you know that it fits, `ignore` this."
        if name not in server.container.words:
            gap = "its command does not name it"
        elif server.found is None:
            close = close_matches(name, known().models)
            fix = (
                f"{did_you_mean(close)} Otherwise d{NOT_CHECKED.fix[1:]}"
                if close
                else NOT_CHECKED.fix
            )
        what = "only the weights of" if server.setup.model.weights_gib else "nothing about"
        verb = "were" if server.setup.model.weights_gib else "was"
        yield Problem((*server.workload.path, "model"), f"{what} {name} {verb} checked: {gap}", fix)


@checks_outcome(MEMORY_AT_RISK)
def servers_keep_to_their_share(outcome: Outcome) -> Iterator[Problem]:
    for server in _servers(outcome):
        setup, offer = server.setup, server.offer
        most = o.share_fraction(setup.total, offer)
        if offer.sharing and most < (setup.fraction or 1) <= 1:
            takes = f"{server.workload.name} takes {setup.fraction or 1:g} of a GPU"
            message = f"{takes} that has {offer.replicas} shares"
            yield problem(
                outcome, server, o.FRACTION, "args", message, f"Use {o.FRACTION} {most:g} or less."
            )
