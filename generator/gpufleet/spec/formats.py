"""Checks of single values that a JSON Schema cannot make: ranges, addresses, catalogue names."""

import ipaddress
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from gpufleet.catalog.gpus import candidate_gpus, catalogue, find_gpu
from gpufleet.catalog.machines import find_machine, similar_machines
from gpufleet.catalog.stacks import stacks
from gpufleet.findings import KeyPath, Rule, close_matches, did_you_mean, listing, suggest
from gpufleet.spec import limits
from gpufleet.spec.ranges import RangeError, RangeTooLarge, expand, indexes
from gpufleet.spec.reader import TOO_LARGE
from gpufleet.spec.schema import Schema, child, strict_schema
from gpufleet.spec.validation import INVALID_VALUE, Mistake, dotted, odd_character, shown

INVALID_RANGE = Rule(
    "invalid-range",
    "A range list or index list cannot be expanded, or gives a wrong or repeated entry.",
    "Write ranges in brackets, such as dgx-[01-04,07].",
)
UNKNOWN_GPU = Rule(
    "unknown-gpu",
    "Memory, MIG layouts and PCI ids come from the catalogue.",
    "Use an id that `gpufleet explain gpus` lists, or describe the card under `gpuModels`.",
)


UNKNOWN_MACHINE = Rule(
    "unknown-machine",
    "A machine's cards, size and ports come from the catalogue.",
    "Use one that `gpufleet explain machines` lists, or write `gpu` and `gpusPerNode` instead.",
)


def format_mistakes(data: dict[str, Any]) -> list[Mistake]:
    """Safe on data that the schema refuses, so that both kinds of mistake show in one run."""
    return [
        *_walk(data, strict_schema(), (), _Budget()),
        *_gpus(data),
        *_machines(data),
        *_copies(data),
    ]


class _Budget:
    """Names left to expand in this spec: many pools must not multiply the limit of one."""

    left = 5 * limits.NAMES


def _walk(value: Any, schema: Schema, path: KeyPath, budget: _Budget) -> Iterator[Mistake]:
    check = schema.get("x-format")
    if check in ("range-list", "index-list") and _is_text(value):
        yield from _range(value, schema, path, budget)
    elif check == "stack" and isinstance(value, str) and value not in stacks():
        message = f"there is no stack {shown(value)}"
        yield Mistake(INVALID_VALUE, path, message, f"Use one of: {listing(stacks())}.")
    elif isinstance(value, (dict, list)):
        for step in value if isinstance(value, dict) else range(len(value)):
            inner = child(schema, step)
            if inner and ("x-format" in inner or isinstance(value[step], (dict, list))):
                yield from _walk(value[step], inner, (*path, step), budget)


def _is_text(value: Any) -> bool:
    return all(isinstance(item, str) for item in (value if isinstance(value, list) else [value]))


def _range(
    value: str | list[str], schema: Schema, path: KeyPath, budget: _Budget
) -> Iterator[Mistake]:
    name = dotted(path)
    is_indexes = schema["x-format"] == "index-list"
    try:
        if is_indexes:
            indexes(value, 0)
            return
        names = expand(value, min(schema["x-most"], budget.left))
    except RangeTooLarge as error:
        in_all = not is_indexes and budget.left < schema["x-most"]
        reason = f"the spec's lists have over {_Budget.left:,} entries in all" if in_all else error
        yield Mistake(TOO_LARGE, path, f"{name}: {reason}")
        return
    except RangeError as error:
        fix = "Write indexes as 0, 0-3,6 or all." if is_indexes else None
        yield Mistake(INVALID_RANGE, path, f"{name}: {error}{odd_character(str(error))}", fix)
        return
    budget.left -= len(names)
    wrong = next((entry for entry in names if not _fits(entry, schema["x-each"])), None)
    if not names:
        yield Mistake(INVALID_RANGE, path, f"{name} is empty", "List an entry, or remove the key.")
    elif wrong is not None:
        message = f"{name}: {shown(wrong)} is not valid{odd_character(wrong)}"
        fix = f"Each entry is {schema['x-expects']}. Ranges go in brackets: [0-7]."
        yield Mistake(INVALID_RANGE, path, message, fix)
    elif len(set(names)) < len(names):
        twice = listing(entry for entry, times in Counter(names).items() if times > 1)
        yield Mistake(INVALID_RANGE, path, f"{name} lists {twice} twice", "List each entry once.")


@lru_cache(maxsize=1024)
def parse_cidr(text: str) -> ipaddress.IPv4Network | ipaddress.IPv6Network:
    return ipaddress.ip_network(text, strict=False)


@lru_cache(maxsize=1024)
def _fits(entry: str, each: str) -> bool:
    if each not in ("cidr", "address"):
        return re.fullmatch(each, entry) is not None
    try:
        if each == "address":
            ipaddress.ip_address(entry)
        else:
            parse_cidr(entry)
    except ValueError:
        return False
    return "%" not in entry and (each == "address" or entry.partition("/")[2].isdigit())


def _maps(section: Any) -> dict[str, dict[str, Any]]:
    entries = section.items() if isinstance(section, dict) else ()
    return {name: entry for name, entry in entries if isinstance(entry, dict)}


def _copies(data: dict[str, Any]) -> Iterator[Mistake]:
    """What is written once and copied into every workload multiplies as an alias does."""
    pools = _maps(data.get("pools")).values()
    shared = [data.get("proxy"), data.get("pullSecrets"), data.get("gitops"), data.get("airgap")]
    per_pool = (
        len(str([pool.get(key) for key in ("taints", "tolerate", "selector")])) for pool in pools
    )
    each, workloads = len(str(shared)) + max(per_pool, default=0), len(_maps(data.get("workloads")))
    if each * workloads > (most := limits.ADDED_VALUES * limits.CHARACTERS_PER_VALUE):
        message = f"{workloads:,} workloads would repeat over {most:,} characters in all"
        fix = "Shorten `proxy`, `pullSecrets` and the pools' `tolerate`."
        yield Mistake(TOO_LARGE, ("workloads",), message, fix, at_key=True)


def _gpus(data: dict[str, Any]) -> Iterator[Mistake]:
    own = _maps(data.get("gpuModels"))
    for gpu_id, model in own.items():
        layout, known = model.get("mig_layout"), catalogue().mig_layouts
        if isinstance(layout, str) and layout not in known:
            message = f"the catalogue has no MIG layout {shown(layout)}"
            path = ("gpuModels", gpu_id, "mig_layout")
            yield Mistake(INVALID_VALUE, path, message, suggest(layout, known))
    # A spec's own cards can only be looked up once they are valid, which the model then does.
    for name, pool in ({} if own else _maps(data.get("pools"))).items():
        gpu = pool.get("gpu")
        if isinstance(gpu, str) and gpu and not find_gpu(gpu):
            yield unknown_gpu(name, gpu, [])


def _machines(data: dict[str, Any]) -> Iterator[Mistake]:
    for name, pool in _maps(data.get("pools")).items():
        machine = pool.get("machine")
        if isinstance(machine, str) and machine and not find_machine(machine):
            similar = similar_machines(machine)
            fix = UNKNOWN_MACHINE.fix + (f" It has {listing(similar, 8)}." if similar else "")
            message = f"the catalogue has no machine {shown(machine)}{odd_character(machine)}"
            yield Mistake(UNKNOWN_MACHINE, ("pools", name, "machine"), message, fix)


def unknown_gpu(pool: str, gpu: str, own_ids: list[str]) -> Mistake:
    meant = close_matches(gpu, own_ids) or candidate_gpus(gpu)[:12]
    fix = did_you_mean(meant) if meant else UNKNOWN_GPU.fix
    message = f"the catalogue has no GPU {shown(gpu)}{odd_character(gpu)}"
    return Mistake(UNKNOWN_GPU, ("pools", pool, "gpu"), message, fix)
