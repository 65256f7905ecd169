"""Users, cards and machines of shared workstations."""

from collections import Counter
from collections.abc import Iterator

from gpufleet.extension.rules import Problem, checks_model, error
from gpufleet.findings import count, listing
from gpufleet.model.cards import ACCOUNT_FORM, is_account, pci_addresses
from gpufleet.model.cluster import Cluster
from gpufleet.spec.ranges import indexes
from gpufleet.spec.validation import odd_character, shown

WORKSTATION = ("workstation",)
_SCRIPT = "gpufleet's apply script"

USER_NAME = error(
    "workstation-user-invalid",
    reason="Users' names reach a script that runs as root, and the machine's group file.",
    fix=f"List each login name on its own: {ACCOUNT_FORM}.",
    source=_SCRIPT,
    ignorable=False,
)
NO_SUCH_CARD = error(
    "workstation-card-not-found",
    reason="A tenant's `devices` are indexes, from 0, of the cards in each of its pools.",
    fix="Correct `devices`.",
    source=_SCRIPT,
    ignorable=False,
)
ADDRESSES = error(
    "workstation-addresses-mismatch",
    reason="`pciAddresses` gives each index its card, so it needs one address for each.",
    fix="List each card once, as `nvidia-smi --query-gpu=pci.bus_id --format=csv` prints them.",
    source=_SCRIPT,
    ignorable=False,
)
SAME_MACHINE = error(
    "workstation-name-ambiguous",
    reason="A machine finds its pool by its host name, in which letter case does not count.",
    fix="List each machine once.",
    source=_SCRIPT,
    ignorable=False,
)


@checks_model(USER_NAME, WORKSTATION)
def _user_names(cluster: Cluster) -> Iterator[Problem]:
    for tenant in cluster.tenants.values():
        for index, user in enumerate(tenant.spec.users):
            if not is_account(user):
                message = f"{shown(user)} is not a user's name{odd_character(user)}"
                yield Problem((*tenant.path, "users", index), message)


@checks_model(NO_SUCH_CARD, WORKSTATION)
def _cards_exist(cluster: Cluster) -> Iterator[Problem]:
    for tenant in cluster.tenants.values():
        for name in tenant.pools:
            total = cluster.pools[name].spec.gpus_per_node
            wanted = indexes(tenant.spec.devices or "all", total)
            if missing := [index for index in wanted if index >= total]:
                fix = f"Its cards are 0 to {total - 1}." if total > 1 else "Its only card is 0."
                if len(tenant.pools) > 1:
                    fix += " To leave this pool out, list the others in the tenant's `pools`."
                message = f"pool {name} has no card {listing(missing)}"
                yield Problem((*tenant.path, "devices"), message, fix)


@checks_model(ADDRESSES, WORKSTATION)
def _addresses(cluster: Cluster) -> Iterator[Problem]:
    for pool in cluster.pools.values():
        path, addresses = (*pool.path, "pciAddresses"), pci_addresses(pool)
        if twice := [address for address, times in Counter(addresses).items() if times > 1]:
            yield Problem(path, f"pool {pool.name} lists the card {listing(twice)} twice")
        elif addresses and len(addresses) != pool.spec.gpus_per_node:
            cards = count(pool.spec.gpus_per_node, "card")
            yield Problem(path, f"pool {pool.name} has {cards}, but addresses for {len(addresses)}")


@checks_model(SAME_MACHINE, WORKSTATION)
def _machine_names(cluster: Cluster) -> Iterator[Problem]:
    first: dict[str, str] = {}
    for pool in cluster.pools.values():
        # A name that stands twice in the same spelling has a rule for every platform.
        if twins := [node for node in pool.nodes if first.setdefault(node.lower(), node) != node]:
            message = f"{twins[0]} and {first[twins[0].lower()]} are one machine"
            yield Problem((*pool.path, "nodes"), message)
