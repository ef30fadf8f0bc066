"""The screen without a terminal."""

import asyncio
from types import SimpleNamespace

from trainmon.schema.look import Look
from trainmon.tui.app import TrainmonApp


def strips_of(report, size=(80, 24), keys=(), take_native=None, look=None, log=()):
    """A pair among the keys is a click."""

    async def run():
        feed = SimpleNamespace(shown=lambda: (report, None), failure=None, take_native=take_native)
        feed.refresh = lambda: None
        app = TrainmonApp(feed, look or Look(), lambda: log)
        async with app.run_test(size=size) as pilot:
            await pilot.pause()
            for key in keys:
                await (pilot.click(offset=key) if isinstance(key, tuple) else pilot.press(key))
            await pilot.pause()
            return app.screen._compositor.render_strips()

    return asyncio.run(run())


def screen_of(*arguments, **options):
    return "\n".join(strip.text for strip in strips_of(*arguments, **options))
