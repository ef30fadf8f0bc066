"""A real OpenSSH server on loopback, which answers as several hosts.

node1, node2   plain, with this Python's folder first on PATH
chatty         prints GREETING on standard output and BANNER on standard error
bare           has the system's PATH, and sees the `hidden` folders as empty; that needs root
preset         has a RemoteCommand, and asks for a terminal
refusing       refuses the connection
"""

import contextlib
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.processes import wait_until

GREETING = "Welcome to chatty!\nYour disk quota is 93% used.\n"
BANNER = "Authorised use only.\n"
_SERVED = ("node1", "node2", "chatty", "bare")
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_SSHD = shutil.which("sshd", path="/usr/local/sbin:/usr/sbin")
_RUN = 'cd && exec /bin/sh -c "$SSH_ORIGINAL_COMMAND"'

# With another HOME, the login shell finds none of the user's start-up files.
_SERVER = """\
{listen}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/user_key.pub
AuthenticationMethods publickey
StrictModes no
PidFile none
MaxStartups 100
PermitUserRC no
DisableForwarding yes
SetEnv HOME={folder}/home "PATH={path}"
ForceCommand {run}
Match LocalPort {ports[chatty]}
    Banner {folder}/banner
    ForceCommand cat {folder}/greeting && {run}
Match LocalPort {ports[bare]}
    ForceCommand exec unshare --mount /bin/sh -e {folder}/bare
"""

# The default key exchange costs a tenth of a second of CPU.
_CLIENT = """\
Host preset
    Port {ports[node1]}
    RemoteCommand tmux new -A
    RequestTTY force
{hosts}
Host *
    HostName 127.0.0.1
    HostKeyAlias server
    UserKnownHostsFile {folder}/known_hosts
    GlobalKnownHostsFile none
    IdentityFile {folder}/user_key
    IdentityAgent none
    BatchMode yes
    KexAlgorithms curve25519-sha256
"""


class Server:
    def __init__(self, process, ports, folder):
        self.env = {"PATH": f"{folder}/bin:{os.environ['PATH']}"}
        self._listener = psutil.Process(process.pid)
        self._ports, self._keys = ports, folder / "user_key.pub"
        self._orphans = []

    def sessions(self, alias):
        """The sshd processes that hold a connection to `alias`."""
        found = []
        for process in self._listener.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if process.name().startswith("sshd") and any(
                    held.laddr.port == self._ports[alias] for held in process.net_connections("tcp")
                ):
                    found.append(process)
        return found

    def drop(self, alias):
        """Cuts the live connections. Their commands are left to notice."""
        self._orphans += self._listener.children(recursive=True)
        _signal(self.sessions(alias), signal.SIGKILL)

    @contextlib.contextmanager
    def down(self, alias):
        """Cuts the live connections, and lets nobody log in meanwhile."""
        away = self._keys.rename(self._keys.with_suffix(".away"))
        self.drop(alias)
        yield
        away.rename(self._keys)

    def stall(self, alias):
        """Freezes the live connections. New ones still work."""
        _signal(self.sessions(alias), signal.SIGSTOP)

    def resume(self, alias):
        _signal(self.sessions(alias), signal.SIGCONT)

    def _end(self):
        _signal(self._listener.children(recursive=True) + self._orphans, signal.SIGKILL)


def _signal(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _reserve_port(stack):
    """Holds a port without listening: it refuses connections until sshd binds it too."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def _configure(folder, ports, hidden):
    for name in ("bin", "home"):
        (folder / name).mkdir(parents=True)
    for name in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / name], check=True)
    listen = "\n".join(f"ListenAddress 127.0.0.1:{ports[alias]}" for alias in _SERVED)
    hosts = "\n".join(f"Host {alias}\n    Port {port}" for alias, port in ports.items())
    # Any other name leads nowhere, rather than to a server on port 22.
    hosts += f"\nHost *\n    Port {ports['refusing']}"
    path = f"{Path(sys.executable).parent}:{_SYSTEM_PATH}"
    # Inner folders go first, while they can still be found.
    inner_first = sorted((str(Path(each).resolve()) for each in hidden), reverse=True)
    mounts = [f"mount -t tmpfs hidden {shlex.quote(each)}" for each in inner_first]
    files = {
        "sshd_config": _SERVER.format(
            listen=listen, folder=folder, path=path, ports=ports, run=_RUN
        ),
        "ssh_config": _CLIENT.format(hosts=hosts, folder=folder, ports=ports),
        "known_hosts": "server " + (folder / "host_key.pub").read_text(),
        "banner": BANNER,
        "greeting": GREETING,
        "bare": "\n".join([f"PATH={_SYSTEM_PATH}", *mounts, _RUN]),
        "bin/ssh": f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/ssh_config "$@"\n',
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    (folder / "bin/ssh").chmod(0o755)


def _command(folder):
    command = [_SSHD, "-D", "-e", "-f", folder / "sshd_config"]
    if os.geteuid() == 0 and not Path("/run/sshd").is_dir():
        # As root, sshd insists on this folder. The host is not given one.
        script = 'mount -t tmpfs -o mode=755 run /run && mkdir -m 755 /run/sshd && exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", script, "sh", *command]
    return ["setpriv", "--pdeathsig", "KILL", *command]


@contextlib.contextmanager
def sshd(folder, hidden=()):
    """Runs the server, with its files in `folder`, whose path must need no quoting."""
    assert _SSHD, "Install openssh-server"
    folder = Path(folder).resolve() / "sshd"
    log = folder / "log"
    with contextlib.ExitStack() as stack:
        ports = {alias: _reserve_port(stack) for alias in (*_SERVED, "refusing")}
        _configure(folder, ports, hidden)
        with log.open("w") as errors:
            process = subprocess.Popen(
                _command(folder), stdin=subprocess.DEVNULL, stderr=errors, start_new_session=True
            )
        stack.callback(process.wait)
        stack.callback(process.kill)

        def listening():
            assert process.poll() is None, log.read_text()
            return log.read_text().count("Server listening") == len(_SERVED)

        wait_until(listening, "sshd to listen")
        server = Server(process, ports, folder)
        stack.callback(server._end)
        yield server
