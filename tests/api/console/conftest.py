import httpx
import pytest
from browsing import chromium, console_of, visiting


@pytest.fixture
async def address(host):
    async with console_of(host.system) as address:
        yield address


@pytest.fixture
async def http(address):
    async with httpx.AsyncClient(base_url=address, trust_env=False, timeout=None) as client:
        yield client


@pytest.fixture
async def browser():
    async with chromium() as browser:
        yield browser


@pytest.fixture
async def page(browser, address):
    async with visiting(browser, address) as page:
        yield page
