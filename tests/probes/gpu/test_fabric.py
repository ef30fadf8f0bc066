import contextlib
import os
import socket

from trainmon.probes.ranks.fabric import FabricProbe


def add_port(folder, name, state, words):
    (counters := folder / name / "ports" / "1" / "counters").mkdir(parents=True)
    (counters.parent / "state").write_text(f"{state}\n")
    (counters / "port_xmit_data").write_text(f"{words}\n")


def test_a_host_without_an_active_port_has_no_fabric(tmp_path):
    add_port(tmp_path, "mlx5_0", "1: DOWN", 7)
    assert FabricProbe(os.getpid(), str(tmp_path)).read() is None


def test_ports_are_summed_and_only_sockets_that_send_are_counted(tmp_path):
    add_port(tmp_path, "mlx5_0", "4: ACTIVE", 10)
    add_port(tmp_path, "mlx5_1", "4: ACTIVE", 15)
    probe = FabricProbe(os.getpid(), str(tmp_path))
    with (
        socket.create_server(("127.0.0.2", 0)) as server,
        socket.create_connection(server.getsockname(), source_address=("127.0.0.1", 0)) as client,
    ):
        quiet = probe.read()
        client.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while client.send(bytes(1 << 20)):
                pass
        assert (quiet.devices, quiet.sent_bytes) == (("mlx5_0", "mlx5_1"), 100)
        assert (quiet.sending_sockets, probe.read().sending_sockets) == (0, 1)
