"""The kinds of value that spec keys take, and the notes that go into the JSON Schema.

Beside the standard keywords, the schema carries these for gpufleet's own messages:
`x-expects` (the value in words), `x-format` (a check that no pattern can make), `x-each` and
`x-most` (the names in a range list), `x-only`, `x-required` and `x-unless` (where a key applies or
is needed), `x-type-of` (its type, by the type of the workload).
"""

from typing import Annotated, Any

from msgspec import Meta, Struct

from gpufleet.catalog.gpus import MIG_PROFILE_PATTERN
from gpufleet.kube.image_names import HOST, IMAGE, PATH_PART
from gpufleet.spec import limits

# A condition: the key that decides, and the values that it may have.
Where = dict[str, list[str]]

KUBE: Where = {"platform": ["openshift", "kubernetes"]}
KUBERNETES: Where = {"platform": ["kubernetes"]}
OPENSHIFT: Where = {"platform": ["openshift"]}
SLURM: Where = {"platform": ["slurm"]}
WORKSTATION: Where = {"platform": ["workstation"]}
SCHEDULED: Where = {"platform": ["openshift", "kubernetes", "slurm"]}


class Section(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """A map with fixed keys."""


def doc(
    description: str,
    only: Where | None = None,
    *,
    required: Where | None = None,
    unless: Where | None = None,
) -> Meta:
    """A key's description, where it applies, and where it must be given.

    `unless` names a key beside it that spares it: by one of those values, or with none by any.
    Without `required`, the key is needed everywhere else.
    """
    given = {"x-only": only, "x-required": required, "x-unless": unless}
    notes = {name: where for name, where in given.items() if where}
    return Meta(description=description, extra_json_schema=notes or None)


def text(pattern: str, expects: str, longest: int | None = None, **notes: Any) -> Meta:
    """A constraint on text. It goes into the schema alone, so start-up compiles no pattern."""
    schema: dict[str, Any] = {"pattern": f"^(?:{pattern})$", "x-expects": expects}
    if longest:
        schema["maxLength"] = longest
    return Meta(extra_json_schema=schema | {f"x-{key}": value for key, value in notes.items()})


def checked(check: str) -> Meta:
    return Meta(extra_json_schema={"x-format": check})


def ranges(pattern: str, expects: str, most: int = limits.RAILS) -> Meta:
    notes = {"x-format": "range-list", "x-each": pattern, "x-expects": expects, "x-most": most}
    return Meta(extra_json_schema=notes)


LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
SUBDOMAIN = rf"{LABEL}(?:\.{LABEL})*"
WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
LABEL_KEY = rf"(?:{SUBDOMAIN}/)?{WORD}"
_URL_TAIL = r"[!#-&(-;=?-_a-z~]+"
_DIGEST = r"sha256:[0-9a-f]{64}"
_A_NAME = "lower-case letters, digits and hyphens, with a letter or digit at each end"
_A_WORD = "up to 63 letters, digits, dots, hyphens and underscores"

Name = Annotated[str, text(LABEL, _A_NAME, 63)]
ObjectName = Annotated[str, text(SUBDOMAIN, f"{_A_NAME}; dots are allowed too", 253)]
Word = Annotated[str, text(WORD, _A_WORD)]
Line = Annotated[str, text(r"[^\x00-\x1f\x7f]+", "one line of text", 4096)]
LabelKey = Annotated[str, text(LABEL_KEY, "a key such as team or example.com/team", 317)]
LabelValue = Annotated[str, text(f"(?:{WORD})?", _A_WORD)]
_TAINT = rf"{LABEL_KEY}(?:=(?:{WORD})?)?:(?:NoSchedule|PreferNoSchedule|NoExecute)"
_A_TAINT = "key[=value]:Effect, with the effect NoSchedule, PreferNoSchedule or NoExecute"
Taint = Annotated[str, text(_TAINT, _A_TAINT)]
EnvName = Annotated[
    str, text(r"[A-Za-z_][A-Za-z0-9_]*", "letters, digits and underscores, with no digit first")
]
_SIZE = r"(?:[1-9][0-9]{0,9}(?:\.[0-9]{1,3})?|0\.[0-9]{0,2}[1-9]0?)(?:[KMGTP]i|[kMGTP])"
Bytes = Annotated[str, text(_SIZE, "a size with a unit, such as 16Gi or 500Mi", format="bytes")]
_CPUS = r"[1-9][0-9]{0,4}(?:\.[0-9]{1,3})?|0\.[0-9]{0,2}[1-9]0?|[1-9][0-9]{0,7}m"
Cpus = Annotated[str, text(_CPUS, "a number of CPUs, such as 6, 0.5 or 500m")]
Image = Annotated[str, text(IMAGE, "an image such as registry.example.com/team/app:1.0", 512)]
_AN_IMAGE_NAME = "an image without its tag, such as registry.example.com/nvidia/driver"
ImageName = Annotated[str, text(rf"{HOST}(?:/{PATH_PART})+", _AN_IMAGE_NAME, 255)]
_A_REGISTRY = "a host with an optional path and no scheme, such as registry.example.com:5000/mirror"
Registry = Annotated[str, text(rf"{HOST}(?:/{PATH_PART})*", _A_REGISTRY, 200)]
HttpUrl = Annotated[str, text(rf"https?://{_URL_TAIL}", "an http:// or https:// URL", 2048)]
ChartRepo = Annotated[
    str, text(rf"(?:https?|oci)://{_URL_TAIL}", "an https:// or oci:// URL", 2048)
]
Repo = Annotated[str, text(rf"[A-Za-z0-9]{_URL_TAIL}", "a URL or a name, without spaces", 2048)]
_GIT_URL = rf"(?:(?:https?|ssh)://|[A-Za-z0-9][-A-Za-z0-9_.]*@{HOST}:){_URL_TAIL}"
GitUrl = Annotated[
    str, text(_GIT_URL, "a Git URL such as https://git.example.com/team/config.git", 2048)
]
GitRef = Annotated[str, text(r"[A-Za-z0-9_][-A-Za-z0-9_./+@]*", "a branch, a tag or a commit", 255)]
_FOLDER = r"(?:\./)?[A-Za-z0-9_][-A-Za-z0-9_.]*(?:/[A-Za-z0-9_][-A-Za-z0-9_.]*)*/?"
Folder = Annotated[
    str, text(_FOLDER, "a path from the top of the Git repository, such as gpu/overlays", 255)
]
MountPath = Annotated[str, text(r"/[^\x00-\x1f:]+", "an absolute path such as /data", 4096)]
HostName = Annotated[str, text(SUBDOMAIN, "a host name such as app.example.com", 253)]
VERSION_NUMBER = r"[0-9]{1,2}\.[0-9]{1,2}(?:\.[0-9]{1,3})?"
# As kubectl, oc and sinfo print it: v1.34.2+k3s1, v1.33.5-gke.1200000, 1.34+ or slurm 24.05.4.
_PRINTED = rf"(?:[vV]|slurm(?:-wlm)? )?{VERSION_NUMBER}(?:\+|[-+][A-Za-z0-9][-+.A-Za-z0-9]*)?"
PlatformVersion = Annotated[str, text(_PRINTED, 'a version such as "4.20" or "1.34"', 100)]
# What a distribution adds to the version of its API server and kubelets.
DISTRIBUTION_MARKS = {"+rke2": "rke2", "+k3s": "k3s", "+k0s": "k0s", "-gke.": "gke", "-eks-": "eks"}
OperatorVersion = Annotated[
    str, text(r"v?[0-9]+\.[0-9]+\.[0-9]+[-A-Za-z0-9.+]*", "a version such as v26.7.1", 100)
]
_A_DRIVER = "a driver version such as 580.126.20, without an OS suffix, or a sha256: digest"
DriverVersion = Annotated[str, text(rf"[0-9]{{3}}(?:\.[0-9]{{1,3}}){{0,2}}|{_DIGEST}", _A_DRIVER)]
# Mellanox/network-operator api/v1alpha1/validator/nicpolicy_webhook.go
_DOCA = r"doca[0-9]+\.[0-9]+(?:\.[0-9]+)?-[0-9]{2}\.[0-9]{2}-[0-9]+(?:\.[0-9]+){3}-[0-9]+"
_MOFED = r"[0-9]{2}\.[0-9]{2}-[0-9]+(?:\.[0-9]+){3,4}"
_NIC_DRIVER = rf"(?:{_DOCA}|{_MOFED})(?:-[A-Za-z0-9.]+)*|{_DIGEST}"
NicDriverVersion = Annotated[
    str, text(_NIC_DRIVER, "a version such as doca3.4.1-26.04-1.1.0.0-1, or a sha256: digest", 128)
]
_PARAMETER = r"(?:nvidia-(?:uvm|modeset|peermem)\.)?[A-Za-z][A-Za-z0-9_]*"
_A_PARAMETER = "a parameter such as NVreg_EnableGpuFirmware or nvidia-uvm.uvm_disable_hmm"
ModuleParameter = Annotated[str, text(_PARAMETER, _A_PARAMETER)]
ModuleValue = Annotated[str, text(r"[!-~]+", "a value without spaces")]
NodeOS = Annotated[
    str, text(r"[a-z][-a-z]*[0-9.]*", "an OS id and version, such as ubuntu24.04 or rhel9", 40)
]
Sha256 = Annotated[str, text(r"[0-9a-fA-F]{64}", "64 hexadecimal digits")]
_PROFILE = MIG_PROFILE_PATTERN[1:-1]
Profile = Annotated[str, text(_PROFILE, "a MIG profile such as 1g.10gb")]
Unit = Annotated[str, text(f"gpu|{_PROFILE}", "gpu, or a MIG profile such as 1g.10gb")]
ResourceName = Annotated[str, text(rf"{SUBDOMAIN}/{WORD}", "a resource such as rdma/ib")]
CountOrPercent = Annotated[
    str, text(r"[0-9]{1,5}|(?:[1-9][0-9]?|100)%", "a number of nodes, or 1% to 100%")
]
SlurmTime = Annotated[
    str, text(r"(?:[0-9]{1,4}-)?[0-9]{1,4}:[0-5][0-9]:[0-5][0-9]", "[D-]HH:MM:SS, such as 01:00:00")
]

_A_MODEL = "a hub id such as Qwen/Qwen3-8B, or an absolute path"
ModelName = Annotated[
    str, text(r"/?[A-Za-z0-9_][-A-Za-z0-9_.+@]*(?:/[-A-Za-z0-9_.+@]+)*", _A_MODEL, 1024)
]
Duration = Annotated[
    str, text(r"[1-9][0-9]{0,4}[smh]", "a time with a unit, such as 90s, 30m or 2h")
]
Replicas = Annotated[int, Meta(ge=0, le=limits.REPLICAS)]
Count = Annotated[int, Meta(ge=1, le=limits.REPLICAS)]
Ignore = Annotated[
    dict[str, Line], doc("Rules to silence here, as `<rule id>: <reason>`. Not schema errors.")
]
PER_POD = Meta(max_length=limits.PER_POD)

RangeList = str | list[str]
IndexList = Annotated[str | list[str], checked("index-list")]
NODE_NAMES = ranges(WORD.replace("61", "251"), "a node's name", limits.NAMES)
INTERFACES = ranges(r"[A-Za-z0-9][-A-Za-z0-9_.]{0,14}", "an interface name of up to 15 characters")
_PCI = r"[0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[01][0-9a-fA-F]\.[0-7]"
_AN_ADDRESS = "an address such as 0000:17:00.0"
PORT_ADDRESSES = ranges(_PCI, _AN_ADDRESS)
CARD_ADDRESSES = ranges(_PCI, _AN_ADDRESS, limits.GPUS_PER_NODE)
OBJECT_NAMES = ranges(SUBDOMAIN, _A_NAME)
RESOURCE_NAMES = ranges(WORD, "a resource name without its prefix, such as rdma_0")
SUBNETS = ranges("cidr", "a CIDR such as 192.168.0.0/24")
CIDRS = ranges("cidr", "a CIDR such as 192.168.0.0/28", 1024)
ADDRESSES = ranges("address", "an IP address")
