import httpx
import pytest
from browsing import chromium, console_of, visiting

from hosted import hosted


@pytest.fixture
def hosting(tmp_path, database_url):
    """Every test of the console runs on both databases."""
    return lambda engine=None, **options: hosted(tmp_path / "data", engine, database=database_url, **options)


@pytest.fixture
async def host(hosting):
    async with hosting() as running:
        yield running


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
