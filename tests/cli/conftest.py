import sys

import pytest

BUSY = """
import sys, threading
threading.Thread(target=sys.stdin.read, daemon=True).start()
print(threading.enumerate()[1].native_id, flush=True)
while True:
    sum(range(1000))
"""


@pytest.fixture
def busy(launch, tmp_path):
    """Python without torch, which starts at once. It prints the id of a second thread."""
    (tmp_path / "busy.py").write_text(BUSY)
    return launch(sys.executable, tmp_path / "busy.py").ready()
