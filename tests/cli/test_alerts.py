"""The recipes of docs/alerts.md and the rules of docs/metrics.md, as they are printed there."""

import email
import email.policy
import http.server
import json
import os
import re
import shlex
import socketserver
import sys
import threading
from pathlib import Path

import pytest

from tests.support.processes import TRAINMON, running, wait_until
from trainmon.schema.report import FAILURES, HANGS

DOCS = Path(__file__).parents[2] / "docs"
BLOCKS = re.findall(r"```sh\n(.*?)```", (DOCS / "alerts.md").read_text(), re.DOTALL)
CHAT, CHAT_USE, MAIL, MAIL_USE, ONLY_HANGS = BLOCKS
STUCK = """
import fcntl
held, wanted = open("lock", "w"), open("lock", "w")
fcntl.flock(held, fcntl.LOCK_EX)
print(flush=True)
fcntl.flock(wanted, fcntl.LOCK_EX)
"""


class Chat(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()
        self.server.got.append((self.path, self.headers["Content-Type"], json.loads(body)))


class Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 test\r\n")
        for line in self.rfile:
            if line.startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.got.append(email.message_from_bytes(text, policy=email.policy.SMTP))
            self.wfile.write(b"250 ok\r\n")


@pytest.fixture
def serve():
    servers = []

    def serve(handler):
        servers.append(server := socketserver.TCPServer(("127.0.0.1", 0), handler))
        server.got, server.address = [], f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def test_a_hang_reaches_the_chat_and_the_mailbox(launch, serve, tmp_path):
    (tmp_path / "stück <1>.py").write_text(STUCK)
    job = launch(sys.executable, tmp_path / "stück <1>.py").ready()
    chat, mail = serve(Chat), serve(Mail)
    (tmp_path / "chat.sh").write_text(ONLY_HANGS + CHAT)
    (tmp_path / "mail.sh").write_text(ONLY_HANGS + MAIL)

    def as_printed(use, output):
        exports, command = use.splitlines()
        exports = exports.replace("https://chat.example.org", f"http://{chat.address}")
        exports = exports.replace("mail.example.org", mail.address)
        command = command.replace("trainmon", shlex.join(TRAINMON)).replace("night", output)
        script = f"{exports}\nexec {command.replace('12345', str(job.pid), 1)}"
        return running(["sh", "-c", script], cwd=tmp_path, env=os.environ | {"no_proxy": "*"})

    with as_printed(CHAT_USE, "chat"), as_printed(MAIL_USE, "mail"):
        wait_until(lambda: chat.got and mail.got, "both messages")
        job.end()
    ((path, kind, body),), (message,) = chat.got, mail.got
    assert (path, kind) == ("/hooks/TOKEN", "application/json")
    assert re.match(rf"blocked on \S+, PID {job.pid}: .*stück &lt;1&gt;.py:6", body["text"])
    assert message["To"] == "ana@example.org"
    assert message["Subject"].startswith("trainmon: blocked on ")
    assert "stück <1>.py:6" in message.get_content()


def test_every_hang_is_named_where_hangs_are_picked_out():
    rule = re.search(r'TrainingHangs\n.*kind=~"(.*)"', (DOCS / "metrics.md").read_text())
    assert set(rule[1].split("|")) == set(HANGS)
    assert set(re.search(r" in (\S+)\)", ONLY_HANGS)[1].split("|")) == set(HANGS)


def test_every_failure_has_an_alert_rule():
    ruled = re.findall(r'expr: .*kind="(\w+)"', (DOCS / "metrics.md").read_text())
    assert set(FAILURES) <= set(ruled)
