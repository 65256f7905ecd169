"""The same fleet for Kapitan and for Helm, with templates made from gpufleet's output."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from benchmarks.fleet import ROOT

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


def _templates(overlays: Path, names: list[str], variable: str) -> tuple[dict[str, str], dict]:
    """Each word that differs between the clusters becomes a variable. Also gives their values."""
    clusters, columns, templates = [_texts(overlays / name) for name in names], {}, {}
    for file in clusters[0]:
        words = zip(*(re.split("([a-z0-9]+)", texts[file]) for texts in clusters), strict=True)
        templates[file] = "".join(
            each[0] if len(set(each)) == 1 else variable % columns.setdefault(each, len(columns))
            for each in words
        )
    values = {
        name: {f"v{n}": each[i] for each, n in columns.items()} for i, name in enumerate(names)
    }
    return templates, values


def _target(templates: str) -> str:
    step = {"input_type": "jinja2", "input_paths": [templates], "output_path": "."}
    kapitan = {"vars": {"target": "${_reclass_:name:short}"}, "compile": [step]}
    return yaml.safe_dump({"parameters": {"kapitan": kapitan}})


def kapitan_project(folder: Path, overlays: Path, names: list[str]) -> None:
    templates, values = _templates(overlays, names, "{{ inventory.parameters.v%d }}")
    for name, text in templates.items():
        # Jinja2 drops a template's last line end.
        _write(folder / "templates" / name, text + "\n")
    _write(folder / "inventory/classes/site.yml", _target("templates"))
    for name in names:
        target = yaml.safe_dump(
            {"classes": ["site"], "parameters": values[name]}, default_style='"'
        )
        _write(folder / f"inventory/targets/{name}.yml", target)
    for name, text in _texts(overlays / "_base").items():
        _write(folder / "bases" / name, text + "\n")
    _write(folder / "inventory/targets/base.yml", _target("bases"))


def same_output(overlays: Path, compiled: Path) -> bool:
    """But for gpufleet's record of its inputs."""
    theirs = {name.replace("base/", "_base/", 1): text for name, text in _texts(compiled).items()}
    return theirs == {name: text for name, text in _texts(overlays).items() if "/" in name}


def helm_command(folder: Path, overlays: Path, names: list[str]) -> list[str]:
    """A shell loop of `helm template`, which writes one file for each cluster."""
    templates, values = _templates(overlays, names, "{{ .Values.v%d }}")
    stream = "---\n".join(text for name, text in templates.items() if name.endswith(".yaml"))
    _write(folder / "chart/Chart.yaml", "{apiVersion: v2, name: site, version: 1.0.0}")
    _write(folder / "chart/templates/all.yaml", stream)
    for name in names:
        _write(folder / f"values/{name}", yaml.safe_dump(values[name], default_style='"'))
    helm = shutil.which("helm") or sys.exit("helm is missing: run `make tools`.")
    loop = 'mkdir compiled; for s; do "$0" template chart -f "values/$s" >"compiled/$s.yaml"; done'
    return ["sh", "-ec", loop, helm, *names]
