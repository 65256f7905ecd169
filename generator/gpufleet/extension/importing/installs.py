"""Who installs an operator, and where: from Subscriptions, Helm releases and namespaces."""

from gpufleet.dumps.reading import Dumped
from gpufleet.extension.descriptors import Operator
from gpufleet.extension.importing.draft import Counterpart, Draft, non_empty
from gpufleet.extension.importing.site import Site, namespace_of
from gpufleet.extension.importing.values import Data, take
from gpufleet.kube.objects import describe, dig, dig_map, text
from gpufleet.kube.releases import HELM_NAMESPACE, HELM_RELEASE, releases_in


def operator_settings(
    site: Site, draft: Draft, operator: Operator, namespace: str, *, keeps_release: bool = False
) -> Data:
    """Its entry under `operators`. `namespace` is where other objects suggest that it runs.

    With `keeps_release`, gpufleet does not take over its Helm release.
    """
    key = operator.key
    if draft.is_openshift:
        usual = draft.stack.packages[key].namespace
        settings, home = _subscribed(site, draft, key)
    else:
        usual = draft.stack.charts[key].namespace
        settings, home = _released(site, draft, operator, keeps_release=keeps_release)
    if settings is None and key in draft.running:
        settings = {"manage": "config"}
        draft.comments["operators", key, "manage"] = "its install is not in the input"
    home = home or namespace or usual
    return (settings or {}) | non_empty({"namespace": home != usual and home})


def name_release(draft: Draft, operator: Operator, made_by_it: list[Dumped]) -> None:
    """A values file does not tell its release, but Helm writes that on what it makes."""
    release = draft.releases.get(operator.key)
    if release is None or release.owner:
        return
    for dumped in made_by_it:
        notes = dig_map(dumped.obj, "metadata", "annotations")
        if name := notes.get(HELM_RELEASE):
            release.name = release.name or name
            release.namespace = release.namespace or notes.get(HELM_NAMESPACE, "")


def _subscribed(site: Site, draft: Draft, key: str) -> tuple[Data | None, str]:
    package = draft.stack.packages[key]
    alike = (d for d in site.of("Subscription") if text(d.obj, "spec", "name") == package.name)
    if (found := next(alike, None)) is None:
        return None, ""
    (release,) = releases_in(found.obj, lambda *_: None)
    options, home = release.options, release.namespace
    draft.counterparts.append(Counterpart(found, package.name))
    for group in site.of("OperatorGroup"):
        if namespace_of(group) == home:
            draft.counterparts.append(Counterpart(group, home or package.namespace))
    channel, source = text(options, "channel"), text(options, "catalog")
    settings = {
        "channel": channel != package.channel and channel,
        "repo": source != package.catalog and source,
        "approval": options["approval"] == "Manual" and "Manual",
        "version": release.version,
    }
    return non_empty(settings), home


def _released(
    site: Site, draft: Draft, operator: Operator, *, keeps_release: bool
) -> tuple[Data | None, str]:
    release, chart = draft.releases.get(operator.key), draft.stack.charts[operator.key]
    if release is None:
        return None, ""
    if keeps_release or release.name not in ("", chart.name):
        site.notes.leave(
            f"Helm release {release.name or chart.name} and the chart's own values: gpufleet "
            "would install a second one beside it, so it stays yours."
        )
        return {"manage": "config"}, release.namespace
    if release.owner:
        article = "the " if operator.title.lower().endswith("operator") else ""
        site.notes.ask(
            f"{describe(release.owner)} installs {article}{operator.title}. Deleting it uninstalls "
            "the chart, so hand it over as docs/guides/adoption.md says."
        )
        if dig(release.values, "operator", "upgradeCRD") is False:
            take(release.values, "operator", "upgradeCRD")  # As ours is, under an engine.
    version, repo = release.exact_version, release.repo.rstrip("/")
    if release.version and not version:
        site.notes.guess(f"Chart {chart.name} is {chart.version}, not `{release.version}`.")
    settings = {
        "version": version.removeprefix("v") != chart.version.removeprefix("v") and version,
        "repo": repo != chart.repo and repo,
        "values": release.values,
    }
    return non_empty(settings), release.namespace
