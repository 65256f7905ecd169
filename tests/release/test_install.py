"""gpufleet, installed outside the checkout, from a wheel and from Git."""

import sys
import zipfile

USE = """
    cd "$(mktemp -d -p .)" && PATH=$PWD/../env/bin:$PATH
    gpufleet init && gpufleet render && gpufleet validate
    rm -r clusters overlays && cp -r ../source/clusters .
    gpufleet render && gpufleet report -o fleet.html
    diff -r --exclude .gpufleet-inputs overlays ../source/overlays
    git init --quiet && git add . && git commit --quiet --message examples
    # The checkout is the same gpufleet as its install, so it can skip what that rendered.
    PYTHONPATH=../source/generator python -m gpufleet check --base HEAD
"""


def test_from_a_wheel(source, shell, tmp_path):
    shell(f"{sys.executable} -m venv env && env/bin/pip wheel --no-deps -w dist ./source")
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if name.startswith("gpufleet/")}
    package = source / "generator"
    files = (path for path in (package / "gpufleet").rglob("*") if path.is_file())
    assert packed == {path.relative_to(package).as_posix() for path in files}
    output = shell(f"env/bin/pip install {wheel}\n{USE}")
    assert "Valid: " in output and "Checked 0 clusters" in output


def test_from_git(source, shell):
    shell("git init -q && git add . && git commit -qm source", source)
    install = f"{sys.executable} -m venv env && env/bin/pip install git+file://{source}"
    output = shell(f"{install}\n{USE}")
    assert "Valid: " in output and "Checked 0 clusters" in output
