"""`explain MODEL`: the cards, counts and MIG profiles on which a model fits."""

from gpufleet.catalog.gpus import Gpu, catalogue
from gpufleet.extension.explaining import Entry, Table, Topics
from gpufleet.features.vllm.catalogue import Model, device_gib, known, matching
from gpufleet.features.vllm.memory import Setup
from gpufleet.model.cluster import WHOLE

_COUNTS = (1, 2, 4, 8)


def _setup(model: Model, gpu_id: str, gpu: Gpu, unit: str = WHOLE) -> Setup:
    total = device_gib(gpu_id, gpu, unit)
    return Setup(model=model, total=total, allowed=total, capability=gpu.capability)


def _longest(setup: Setup, gpus: int) -> str:
    is_usable = setup.capability >= (7, 5) and not setup.card_flaw()
    length = max((each.safe_length for each in setup.splits(gpus)), default=0)
    return f"{length:,}" if length and is_usable else "-"


def _tables(model: Model) -> dict[str, Table]:
    cards, instances = [], []
    for gpu_id, gpu in catalogue().models.items():
        lengths = [_longest(_setup(model, gpu_id, gpu), gpus) for gpus in _COUNTS]
        cards += [[gpu_id, *lengths]] * (set(lengths) != {"-"})
        plain = [p.name for p in gpu.layout.profiles if p.name.endswith("gb")] if gpu.layout else []
        each = ((name, _longest(_setup(model, gpu_id, gpu, name), 1)) for name in plain)
        if fitting := [f"{name}: {length}" for name, length in each if length != "-"]:
            instances.append([gpu_id, "  ".join(fitting)])
    headings = ["Card", "1 GPU", *(f"{gpus} GPUs" for gpus in _COUNTS[1:])]
    tables = {"The longest context that fits with room to spare:": [headings, *cards]}
    return tables | (
        {"On one MIG instance:": [["Card", "Profiles"], *instances]} if instances else {}
    )


def _entry(topic: str) -> Entry | None:
    names = list(known().models)
    if not (name := matching(topic, names) or matching(f"/{topic}", names)):
        return None
    model = known().models[name]
    facts = {
        "Weights": f"{model.weights_gib:g} GiB, {model.quantization or model.dtype}",
        "Context": f"{model.context:,} tokens",
        "Token": "needed" if model.is_gated else "not needed",
        "Unverified": ", ".join(model.unverified),
        "Sources": "; ".join(known().sources[key] for key in model.source),
    }
    facts = {label: text for label, text in facts.items() if text}
    return Entry(name, "A model for `type: vllm`.", facts, _tables(model))


def _listing() -> Table:
    rows = ([n, f"{m.weights_gib:.0f} GiB", f"{m.context:,}"] for n, m in known().models.items())
    return [["Model", "Weights", "Context"], *rows]


TOPICS = Topics("models", _listing, _entry)
