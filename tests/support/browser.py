"""Headless Chromium, with nothing of its own going out to the network."""

import contextlib
import os
import shutil
import tempfile

from selenium import webdriver

_QUIET = ("background-networking", "component-update", "sync", "quic", "gpu", "dev-shm-usage")


@contextlib.contextmanager
def chromium(scale=1):
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser, "chromium is not on PATH"
    assert driver, "chromedriver is not on PATH"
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
