"""A real Slurm cluster of two nodes, n1 and n2, in namespaces of its own. It needs root.

The nodes share the host's files. Each has its own processes, network, name and boot ID, and n2
has been up for longer. Each has 8 GPUs, which only Slurm believes in.

The host's network has no way in, so the clients on PATH are wrappers.
"""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from tests.support.processes import wait_until

_HERE = Path(__file__).resolve().parent
_CLIENTS = ("salloc", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun")
_ADDRESSES = {"n1": "198.51.100.1", "n2": "198.51.100.2", "login": "198.51.100.254"}

# Entering only the network needs no fork, so signals reach the client itself.
_WRAPPER = """\
#!/bin/sh
echo $$ >>{folder}/clients
exec nsenter --net=/proc/{pid}/ns/net {client} "$@"
"""


class Cluster:
    master_address = _ADDRESSES["n1"]
    interface = "eth0"

    def __init__(self, folder):
        self.folder = folder
        self.env = {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
        }

    def run(self, *command, stdin=""):
        """The output of a client, which must succeed."""
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env={**os.environ, **self.env},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=90,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def submit(self, script, *options):
        """Starts a batch job, and gives its ID once it runs. Its steps may not have started."""
        if not script.startswith("#!"):
            script = f"#!/bin/sh\n{script}"
        job = self.run("sbatch", "--parsable", *options, stdin=script).strip()
        wait_until(lambda: self.state(job) not in ("PENDING", "CONFIGURING"), "the job to start")
        assert self.state(job) == "RUNNING", self.output(job)
        return job

    def cancel(self, job):
        self.run("scancel", job)
        wait_until(lambda: job not in self.run("squeue", "-ho", "%F").split(), "the job to end")

    def state(self, job):
        """The job's state, or that of an array's first task."""
        return self.run("squeue", "-h", "-t", "all", "-j", job, "-S", "i", "-o", "%T").split()[0]

    def steps(self, job):
        """The IDs of the job's live steps, such as "7.0" and "7.batch"."""
        return self.run("squeue", "-h", "--steps", "-j", job, "-o", "%i").split()

    def output(self, job):
        path = self.folder / f"slurm-{job}.out"
        return path.read_text() if path.exists() else ""


def _configure(folder):
    for name in ("bin", "state", "n1", "n2"):
        (folder / name).mkdir(parents=True)
    (folder / "slurm.conf").write_text((_HERE / "slurm.conf").read_text().format(folder=folder))
    # None is used, but slurmd's plugin for version 2 would ask systemd for one.
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    # Slurm wants a device for each GPU, and takes any.
    for number in range(8):
        (folder / f"gpu{number}").symlink_to(os.devnull)
    (folder / "gres.conf").write_text(f"Name=gpu Type=a100 File={folder}/gpu[0-7]\n")
    # torch looks its peers up in their IPv6 form, and warns if it cannot.
    hosts = [f"{form}{ip} {name}\n" for form in ("", "::ffff:") for name, ip in _ADDRESSES.items()]
    (folder / "hosts").write_text("".join(["127.0.0.1 localhost\n", *hosts]))
    (folder / "clients").touch()
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))


def _wrap_clients(folder, pid):
    for name in _CLIENTS:
        wrapper = folder / "bin" / name
        wrapper.write_text(_WRAPPER.format(folder=folder, pid=pid, client=shutil.which(name)))
        wrapper.chmod(0o755)


@contextlib.contextmanager
def slurm(folder):
    """Runs the cluster, with its files in `folder`, whose path must be short and plain."""
    assert shutil.which("srun"), "Install slurmctld, slurmd, slurm-client, munge and iproute2"
    folder = Path(folder).resolve() / "slurm"
    _configure(folder)
    cluster = Cluster(folder)
    log = folder / "log"
    with log.open("w") as output:
        process = subprocess.Popen(
            ["unshare", "--net", "sh", _HERE / "slurm.sh"],
            cwd=folder,
            env={**cluster.env, "PATH": "/usr/sbin:/usr/bin:/sbin:/bin"},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def ready():
        said = log.read_text()
        assert process.poll() is None, said
        assert "fatal:" not in said, said
        started = said.count("slurmd started") == 2
        return started and cluster.run("sinfo", "-hNp", "main", "-o", "%T").split() == [
            "idle",
            "idle",
        ]

    # Leaving this closes the cluster's standard input, and waits for all of it to end.
    with process:
        _wrap_clients(folder, process.pid)
        wait_until(ready, "the nodes to register")
        yield cluster
