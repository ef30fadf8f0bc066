"""A real terminal, in a tmux server of its own."""

import shlex
import subprocess

from tests.support.processes import wait_until


class Terminal:
    def __init__(self, folder, command, size=(80, 24), env=None):
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(folder / "tmux")]
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        line = shlex.join(
            ["env", "COLORTERM=truecolor", "LC_ALL=C.UTF-8", *variables, *map(str, command)]
        )
        shell = f"{line}; echo exit status $?; read _"
        width, height = map(str, size)
        self._run("new", "-d", "-x", width, "-y", height, "-c", folder, "sh", "-c", shell)
        self._run("set", "-s", "set-clipboard", "on")
        self.pid = int(self._run("display", "-p", "#{pane_pid}"))
        """Of the shell that runs the command."""

    def _run(self, *arguments):
        done = subprocess.run([*self._tmux, *arguments], capture_output=True, check=True)
        return done.stdout.decode()

    def screen(self, *options):
        return self._run("capture-pane", "-p", *options)

    def wait_for(self, text):
        def showing():
            self._last = self.screen()
            return text in self._last

        try:
            wait_until(showing, repr(text))
        finally:
            print(self._last)
        return self._last

    def press(self, key):
        self._run("send-keys", key)

    def close(self):
        self._run("kill-server")

    def resize(self, width, height):
        self._run("resize-window", "-x", str(width), "-y", str(height))

    def type(self, text):
        self._run("send-keys", "-l", text)

    def clipboard(self):
        """What a program has sent with OSC 52."""
        return self._run("show-buffer") if self._run("list-buffers") else None
