import textwrap

import click

from gpufleet.analysis.explain import every_key, every_rule, find_keys
from gpufleet.catalog.gpus import candidate_gpus, catalogue, find_gpu
from gpufleet.catalog.machines import find_machine, machine_catalogue, similar_machines
from gpufleet.cli import machines
from gpufleet.cli.cards import card_facts, card_list, mig_drawings
from gpufleet.cli.console import columns, paint
from gpufleet.extension.explaining import Topics
from gpufleet.extension.rules import platforms_of
from gpufleet.features import FEATURES
from gpufleet.findings import Rule, UsageError, listing, suggest

_WIDTH = 88
_LISTS = ("rules", "keys", "gpus", "machines")


def _of_features() -> list[Topics]:
    return [module.TOPICS for module in FEATURES.modules("explaining")]


def _topics() -> list[str]:
    keys = [str(key.path[-1]) for key in every_key()]
    keys += [row[0] for topics in _of_features() for row in topics.listing()[1:]]
    return list(
        dict.fromkeys(
            [*_LISTS, *every_rule(), *catalogue().models, *machine_catalogue().machines, *keys]
        )
    )


def _complete(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    return [topic for topic in _topics() if topic.startswith(start)]


@click.command("explain")
@click.argument(
    "words", metavar="RULE|KEY|GPU|MACHINE|MODEL", nargs=-1, required=True, shell_complete=_complete
)
def command(words: tuple[str, ...]) -> None:
    """Explain a rule, a key of the spec, a card, a machine, or where a model fits.

    `rules`, `keys`, `gpus`, `machines`, `models` and `alerts` list what there is. It needs no
    config repository.

    \b
    Example:
      gpufleet explain mig-layout-does-not-fit
      gpufleet explain sharing.replicas
      gpufleet explain a100-sxm4-80gb
      gpufleet explain dgx-h100
      gpufleet explain Qwen/Qwen3-8B
      gpufleet explain rules
    """
    click.echo("\n".join(_lines(" ".join(words).strip("[] "))))


def _lines(topic: str) -> list[str]:
    rules = every_rule()
    if topic == "rules":
        return columns([[rule.id, rule.severity] for rule in rules.values()])
    if topic == "keys":
        return [f"  {key.name}" for key in every_key()]
    if topic == "gpus":
        return card_list()
    if topic == "machines":
        return machines.machine_list()
    for topics in _of_features():
        if topic == topics.plural:
            return columns(topics.listing())
        if entry := topics.entry(topic):
            tables = [["", about, *columns(rows)] for about, rows in entry.tables.items()]
            return [*_entry(*entry[:3]), *(line for lines in tables for line in lines)]
    if found := find_machine(topic):
        name, machine = found
        about = _entry(name, machines.machine_title(machine), machines.machine_facts(machine))
        return [*about, "", *machines.machine_drawing(machine)]
    if rule := rules.get(topic.lower()):
        return _entry(rule.id, rule.reason, _rule_facts(rule))
    if card := find_gpu(topic):
        gpu_id, gpu = card
        drawings = ["", *mig_drawings(gpu.layout)] if gpu.layout else []
        return [*_entry(gpu_id, gpu.name, card_facts(gpu)), *drawings]
    if keys := find_keys(topic):
        entries = (_entry(key.name, key.schema["description"], key.facts()) for key in keys)
        return [line for entry in entries for line in ("", *entry)][1:]
    fix = suggest(
        topic,
        _topics(),
        "`gpufleet explain rules`, `keys`, `gpus`, `machines` and `models` list them.",
    )
    if similar := candidate_gpus(topic):
        fix = f"Name one card: {listing(similar, 12)}."
    elif similar := similar_machines(topic):
        fix = f"Name one machine: {listing(similar, 12)}."
    raise UsageError(f'there is no rule, key, card, machine or model "{topic}"', fix)


def _rule_facts(rule: Rule) -> dict[str, str]:
    ignore = f"ignore: {{{rule.id}: <your reason>}}" if rule.ignorable else "not possible"
    return {
        "Severity": rule.severity,
        "Platforms": ", ".join(platforms_of(rule)),
        "Fix": rule.fix,
        "Source": rule.source,
        "To silence": ignore,
    }


def _entry(title: str, text: str, facts: dict[str, str]) -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, break_long_words=False, break_on_hyphens=False)

    def wrapped(paragraph: str, lead: str) -> list[str]:
        wrapper.initial_indent, wrapper.subsequent_indent = lead, " " * len(lead)
        return wrapper.wrap(paragraph)

    lines = [paint(title, "cyan"), *wrapped(text, "  "), ""]
    return lines + [line for key, fact in facts.items() for line in wrapped(fact, f"  {key:<12}")]
