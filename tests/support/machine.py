"""A throwaway machine: namespaces with their own /etc, /dev, /run, network and processes.

Rendered files are installed at their real paths and run unchanged, and the host sees none of it.
"""

import os
import re
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.programs import program

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
USERS = {"alice": 2001, "bob": 2002, "carol": 2003}
BOOT = r"""
read -r outer_pid _ </proc/self/stat
mount -t proc none /proc
cd "$1"
mount -t tmpfs -o mode=755 none /mnt
mkdir /mnt/repo /mnt/dev /mnt/upper /mnt/work
mount --no-canonicalize --bind -o ro . /mnt/repo
[ -z "$2" ] || { mkdir /mnt/lent; mount --bind -o ro "$2" /mnt/lent; }
mount -t overlay -o lowerdir=/etc,upperdir=/mnt/upper,workdir=/mnt/work none /etc
for device in null:3 zero:5 random:8 urandom:9; do
  mknod -m 666 "/mnt/dev/${device%:*}" c 1 "${device#*:}"
done
ln -s /proc/self/fd /mnt/dev/fd
mount --bind /mnt/dev /dev
for folder in /run /tmp /root /usr/local /var/log /var/spool /proc/driver; do
  mount -t tmpfs -o mode=755 none $folder
done
chmod 1777 /tmp
[ -z "$2" ] || { mkdir -p "$2"; mount --bind /mnt/lent "$2"; }
mkdir /usr/local/bin /usr/local/sbin
# Removed first, in case one is a link that leads out of /etc.
rm -rf /etc/{nsswitch.conf,hosts,passwd,group,shadow,gshadow,slurm}
printf 'passwd: files\ngroup: files\nhosts: files\n' >/etc/nsswitch.conf
echo root:x:0:0::/root:/bin/sh >/etc/passwd
echo root:x:0: >/etc/group
ip link set lo up
# With 127.0.0.1 alone, getaddrinfo finds no address family to use.
ip address add 127.0.0.2/8 dev lo
echo ready "$outer_pid"
# Not exec: as the first process, this shell also reaps the daemons that end.
cat
exit
"""


def _as_root():
    if os.geteuid() == 0:
        return []
    if os.environ.get("CI") == "true":
        return [program("sudo"), "--non-interactive"]
    pytest.skip("private namespaces with device nodes need root: run these tests with sudo")


class Machine:
    def __init__(self, enter):
        self._enter = enter

    def run(self, script, *, user="root", cwd="/tmp", stdin="", status=0):
        """Runs shell lines. `status=None` accepts any exit status."""
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups"]
        shell = ["env", "-i", f"PATH={PATH}", "bash", "-ec", f"cd {cwd}\n{script}"]
        done = subprocess.run(
            [*self._enter, *become, *shell], input=stdin, capture_output=True, text=True, timeout=90
        )
        assert status in (None, done.returncode), f"{script}\n{done.stdout}{done.stderr}"
        return done

    def output(self, script, **options):
        return self.run(script, **options).stdout.strip()

    def write(self, path, text):
        """A file that starts with #! is executable."""
        mode = 755 if text.startswith("#!") else 644
        path = shlex.quote(path)
        self.run(f'mkdir -p "$(dirname {path})"; cat >{path}; chmod {mode} {path}', stdin=text)

    def record_calls(self, *names):
        """Stands in for programs that would act on the host, such as systemctl."""
        for name in names:
            self.write(f"/usr/local/bin/{name}", f'#!/bin/sh\necho {name} "$@" >>/tmp/calls\n')

    def calls(self):
        return self.output("touch /tmp/calls; cat /tmp/calls; rm /tmp/calls").splitlines()

    def plug_cards(self, minors):
        """What the driver shows in /proc for cards, given as {PCI address: minor number}."""
        lines = ["rm -rf /proc/driver/nvidia/gpus"]
        for address, minor in minors.items():
            folder = f"/proc/driver/nvidia/gpus/{address}"
            text = rf"GPU UUID: \t GPU-????\nBus Location: \t {address}\nDevice Minor: \t {minor}\n"
            lines += [f"mkdir -p {folder}", f"printf '{text}' >{folder}/information"]
        self.run("\n".join(lines))


def readme_commands(repo, cluster, start):
    """The shell block of a rendered README that holds `start`, so that tests follow its steps."""
    text = (repo.root / "overlays" / cluster / "README.md").read_text()
    (block,) = [block for block in re.findall(r"```sh\n(.*?)```", text, re.S) if start in block]
    return block


@contextmanager
def machine(repo, hostname, lent=""):
    """The repository is at /mnt/repo, and the folder `lent` at its own path.

    Leaving the block ends every process inside.
    """
    root = _as_root()
    for name in ("ip", "nsenter", "setpriv"):
        program(name)
    if "195 " in Path("/proc/devices").read_text():
        pytest.skip("the NVIDIA driver is loaded, so the test's device nodes would be real GPUs")
    spaces = ["--mount", "--net", "--pid", "--uts", "--ipc"]
    unshare = [program("unshare"), *spaces, "--fork", "--kill-child"]
    shell = ["env", f"PATH={PATH}", "bash", "-ec", BOOT, "boot", repo.root, lent]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    # The first process waits on its input, so the machine also ends if the tests are killed.
    with subprocess.Popen([*root, *unshare, *shell], text=True, **pipes) as process:
        words = process.stdout.readline().split()
        if words[:1] != ["ready"]:
            pytest.skip(f"cannot make private namespaces here: {' '.join(words)}")
        box = Machine([*root, "nsenter", "--target", words[1], *spaces])
        accounts = "\n".join(
            f"echo {name}:x:{uid}:{uid}::/tmp:/bin/sh >>/etc/passwd\n"
            f"echo {name}:x:{uid}: >>/etc/group"
            for name, uid in USERS.items()
        )
        box.run(f"hostname {hostname}; echo 127.0.0.1 localhost {hostname} >/etc/hosts\n{accounts}")
        yield box
