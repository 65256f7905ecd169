"""The same fleet for Kapitan and for Helm, with templates made from one cluster's output."""

import shutil
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[1]
KAPITAN = "kapitan[reclass-rs]==0.36.3"


def kapitan_command() -> list[str]:
    """Kapitan with its fastest settings, installed in an environment of its own."""
    home = ROOT / ".tools" / "kapitan"
    if not (home / "bin" / "kapitan").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", KAPITAN], check=True)
    options = ["--mp-method", "fork", "compile", "--inventory-backend", "reclass-rs", "--quiet"]
    return [str(home / "bin" / "kapitan"), *options]


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _texts(folder: Path) -> dict[str, str]:
    """Without a leading dot in any name, since Kapitan passes over hidden files."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {
        path.with_name(path.name.lstrip(".")).relative_to(folder).as_posix(): path.read_text()
        for path in files
    }


def _one_stream(texts: dict[str, str]) -> str:
    return "---\n".join(text for name, text in texts.items() if name.endswith(".yaml"))


def _target(templates: str) -> str:
    step = {"input_type": "jinja2", "input_paths": [templates], "output_path": "."}
    kapitan = {"vars": {"target": "${_reclass_:name:short}"}, "compile": [step]}
    return yaml.safe_dump({"parameters": {"kapitan": kapitan}})


def kapitan_project(folder: Path, overlays: Path, names: list[str], *, one_file: bool) -> None:
    """`overlays` holds the output of the first of `names`, whose name is all that differs."""
    texts = _texts(overlays / names[0])
    for name, text in ({"all.yaml": _one_stream(texts)} if one_file else texts).items():
        # Jinja2 drops a template's last line end.
        template = text.replace(names[0], "{{ inventory.parameters.site }}") + "\n"
        _write(folder / "templates" / name, template)
    _write(folder / "inventory/classes/site.yml", _target("templates"))
    for name in names:
        target = yaml.safe_dump({"classes": ["site"], "parameters": {"site": name}})
        _write(folder / f"inventory/targets/{name}.yml", target)
    if not one_file:
        for name, text in _texts(overlays / "_base").items():
            _write(folder / "bases" / name, text + "\n")
        _write(folder / "inventory/targets/base.yml", _target("bases"))


def same_output(overlays: Path, compiled: Path) -> bool:
    theirs = {name.replace("base/", "_base/", 1): text for name, text in _texts(compiled).items()}
    return theirs == _texts(overlays)


def helm_command(folder: Path, overlays: Path, names: list[str]) -> list[str]:
    """A shell loop of `helm template`, which writes one file for each cluster."""
    stream = _one_stream(_texts(overlays / names[0])).replace(names[0], "{{ .Values.site }}")
    _write(folder / "chart/Chart.yaml", "{apiVersion: v2, name: site, version: 1.0.0}")
    _write(folder / "chart/templates/all.yaml", stream)
    helm = shutil.which("helm") or sys.exit("helm is missing: run `make tools`.")
    loop = 'mkdir compiled; for s; do "$0" template chart --set "site=$s" >"compiled/$s.yaml"; done'
    return ["sh", "-ec", loop, helm, *names]
