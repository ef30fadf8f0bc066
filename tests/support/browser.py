"""Headless Chromium, with nothing of its own going out to the network."""

import contextlib
import os
import shutil
import tempfile

import pytest
from selenium import webdriver

_QUIET = ("background-networking", "component-update", "sync", "quic", "gpu", "dev-shm-usage")


def _on_path(*names):
    """A snap cannot read the tests' files, and Ubuntu's scripts of these names only start one."""
    for path in filter(None, map(shutil.which, names)):
        with open(path, "rb") as program:
            start = program.read(4096)
        starts_a_snap = start.startswith(b"#!") and b"/snap/bin/" in start
        if not (starts_a_snap or os.path.realpath(path).endswith("/snap")):
            return path
    pytest.skip(f"needs {' or '.join(names)} on PATH, and not as a snap")


@contextlib.contextmanager
def chromium(scale=1):
    browser = _on_path("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
    driver = _on_path("chromedriver")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        options = webdriver.ChromeOptions()
        options.binary_location = browser
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for argument in (
            *("--headless", "--no-first-run", "--hide-scrollbars", f"--user-data-dir={profile}"),
            f"--force-device-scale-factor={scale}",
            *(f"--disable-{feature}" for feature in _QUIET),
            *["--no-sandbox"] * (os.geteuid() == 0),
        ):
            options.add_argument(argument)
        with webdriver.Chrome(options, webdriver.ChromeService(driver)) as page:
            yield page


def emulate(page, scheme="light", media="screen"):
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media, "features": features})
