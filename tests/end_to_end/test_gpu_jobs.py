"""Real jobs and the real NVML binding, on the simulated driver."""

from tests.support.processes import kinds, line_of, watching


def test_a_sync_before_host_work_costs_what_overlap_gains(start, gpu):
    @watching(start("gpu_loop.py", "costly_sync", env=gpu), env=gpu)
    def _(report):
        finding = report["findings"][0]
        assert report["verdict"] == "sync_point"
        assert finding["location"]["line"] == line_of("gpu_loop.py", "# sync")
        assert finding["speedup"]["high"] <= 1 / report["gpus"][0]["load"] + 0.01


def test_the_same_host_work_is_free_without_the_sync(start, gpu):
    @watching(start("gpu_loop.py", "overlapped", env=gpu), env=gpu)
    def _(report):
        assert (report["verdict"], report["findings"]) == ("healthy", [])
        card = report["gpus"][0]
        assert (card["used_by_job"], card["memory_used_bytes"]) == (True, 6 << 30)
        assert card["power_watts"] > 200
        assert card["clock_mhz"] == 1410


def test_tiny_kernels_are_host_bound(start, gpu):
    @watching(start("gpu_loop.py", "tiny_kernels", env=gpu), env=gpu)
    def _(report):
        assert kinds(report) == ["host_bound", "gpu_starved"]


def test_starvation_leads_when_nothing_explains_it(start, gpu):
    @watching(start("gpu_loop.py", "pausing", env=gpu), env=gpu)
    def _(report):
        assert kinds(report) == ["gpu_starved"]
        assert report["findings"][0]["location"]["line"] == line_of("gpu_loop.py", "# pause")


def test_a_gpu_that_cannot_be_read_leaves_the_rest_working(start, gpu):
    job = start("gpu_loop.py", "starved", env=gpu)
    for fault in ("host_pids", "hang", "mismatch", "unsupported"):

        @watching(job, env={**gpu, "SIM_GPU_FAULT": fault})
        def _(report, fault=fault):
            assert kinds(report) == ["slow_workers"], fault
            assert [each["source"] for each in report["missing"]] == ["gpu"], fault
            if fault == "unsupported":
                card = report["gpus"][0]
                assert (card["load"], card["power_watts"], card["clock_mhz"]) == (None, None, None)
