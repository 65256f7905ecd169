"""Where a config repository's pipeline installs gpufleet from, as pip's requirement."""

import re
from pathlib import Path
from typing import NamedTuple

from gpufleet.findings import UsageError

_WHEEL = r"gpufleet-[-\w.+]+\.whl"
# pip fills in ${NAME}, which is how a token stays out of the repository.
_URL = r"(?:git\+)?(?:https?|ssh|file)://(?:[-\w.~:/@%+=&#?]|\$\{[A-Z0-9_]+\})+"
_FORMS = (
    "Name a Git URL with a tag or commit (https://git.example.com/tools/gpufleet.git@v0.1.0), "
    "or the path or URL of a wheel (dist/gpufleet-0.1.0-py3-none-any.whl)."
)


class InstallSource(NamedTuple):
    requirement: str
    # A wheel from outside the repository, to be committed in it.
    files: dict[str, bytes]
    # False where pip would follow a default branch.
    pinned: bool = True


def install_source(root: Path, text: str) -> InstallSource:
    text = re.sub(r"^gpufleet\s*@\s*(?=[a-z+]+://)", "", text.strip())
    # pip refuses Git's short form, git@host:path.
    text = re.sub(r"^(?:git\+)?([-\w.]+@[-\w.]+):/?", r"ssh://\1/", text)
    if "://" not in text:
        return _local_wheel(root, Path(text))
    if not re.fullmatch(_URL, text, re.ASCII):
        raise UsageError("--from is not a URL that pip can install from", _FORMS)
    host, _, path = text.partition("://")[2].partition("/")
    login = host.rpartition("@")[0]
    if login and "ssh://" not in text and not login.endswith("}"):
        raise UsageError(
            "--from holds a login, which would be committed",
            "Write a variable in single quotes, and set it in the pipeline: "
            "'https://oauth2:${GPUFLEET_TOKEN}@git.example.com/tools/gpufleet.git@v0.1.0'.",
        )
    if re.search(rf"/{_WHEEL}($|[?#])", text):
        return InstallSource(f"gpufleet @ {text}", {})
    if re.search(r"\.(whl|zip|tar\.gz)($|[?#])", text):
        raise UsageError("--from names an archive that is not a wheel of gpufleet", _FORMS)
    return InstallSource(f"gpufleet @ git+{text.removeprefix('git+')}", {}, pinned="@" in path)


def _local_wheel(root: Path, wheel: Path) -> InstallSource:
    if not re.fullmatch(_WHEEL, wheel.name, re.ASCII):
        raise UsageError(f'"{wheel}" is neither a Git URL nor a wheel of gpufleet', _FORMS)
    # As with Git's -C, a relative path starts in the config repository, if it is there.
    found = next((each for each in (root / wheel, wheel) if each.is_file()), None)
    if found is None:
        raise UsageError(f"there is no file {wheel}", _FORMS)
    if (found := found.resolve()).is_relative_to(root):
        inside = found.relative_to(root).as_posix()
        if re.fullmatch(r"[-\w.+/]+", inside, re.ASCII):
            return InstallSource(f"./{inside}", {})
    return InstallSource(f"./vendor/{wheel.name}", {f"vendor/{wheel.name}": found.read_bytes()})
