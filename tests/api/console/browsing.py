"""The console on a plain web server in this process, and a real browser to use it."""

import asyncio
import re
import shutil
import socket
from contextlib import asynccontextmanager

import pytest
import uvicorn
from playwright.async_api import async_playwright, expect

from hosted import eventually
from keenwatch.api.console.app import console
from peers import PATIENCE_S

REBOUND = "elsewhere.test"
"""A name that the browser takes to be 127.0.0.1. It looks up no other."""
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    f"--host-resolver-rules=MAP {REBOUND} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]

expect.set_options(timeout=1000 * PATIENCE_S)


@asynccontextmanager
async def console_of(system):
    """Gives its address."""
    config = uvicorn.Config(console(system.settings, system), log_config=None, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving


@asynccontextmanager
async def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not installed")
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=path, args=_FLAGS)


@asynccontextmanager
async def visiting(browser, address, **device):
    """A page on which no script may fail, and nothing may break the Content-Security-Policy."""
    page, faults = await browser.new_page(base_url=address, **device), []
    page.set_default_timeout(1000 * PATIENCE_S)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield page
    await page.close()
    assert faults == []


async def add_camera(page, name, url, username="", password=""):
    for label, value in (("Name", name), ("Address", url), ("Username", username), ("Password", password)):
        await page.get_by_label(re.compile(f"^{label}")).fill(value)
    await page.keyboard.press("Enter")


async def until(locator, condition):
    """Waits for a JavaScript function of the element. Playwright's own way is an `eval`, which the console forbids."""
    await eventually(lambda: locator.evaluate(condition))
