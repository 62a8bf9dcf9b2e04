"""The console's port through Serve's real proxy, with TLS and a token, on an address other than the default."""

import ssl

import httpx
import psutil
import pytest
import trustme

from peers import wait_for
from processes import listeners, scripted_serving
from scripted import video

HOST, TOKEN = "127.0.0.2", "a-token-of-the-tests"
STRANGER = {"authorization": ""}
MEGABYTE = bytes(2**20)
AUTHORITY = trustme.CA()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("http")
    AUTHORITY.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(pem := folder / "server.pem")
    settings = {"host": HOST, "token": TOKEN, "tls": {"certificate": pem, "key": pem}}
    with scripted_serving(folder, settings, always_asks=True, ask_s=0.5) as server:
        yield server


@pytest.fixture
def http(server):
    AUTHORITY.configure_trust(trust := ssl.create_default_context())
    headers = {"authorization": f"Bearer {TOKEN}"}
    with httpx.Client(base_url=server.console, headers=headers, verify=trust, trust_env=False, timeout=90) as client:
        yield client


def test_both_public_ports_follow_host_and_tls_and_no_other_does(server, http):
    public = {f"{HOST}:{address.port}" for address in listeners(server.processes()) if address.ip.endswith(HOST)}
    assert public == {server.address, server.console.removeprefix("https://").rstrip("/")}
    assert "keenwatch_replicas" in http.get("/metrics").text
    with pytest.raises(httpx.TransportError):
        httpx.get(server.console.replace("https", "http"), trust_env=False)


def test_a_stranger_learns_only_that_the_port_is_alive(http):
    answers = {path: http.get(path, headers=STRANGER) for path in ("/", "/metrics", "/-/routes", "/-/healthz")}
    assert [answer.status_code for answer in answers.values()] == [401, 401, 404, 200]
    assert answers["/-/healthz"].text == "success"


def test_an_upload_is_analysed_after_its_request_has_ended(http, tmp_path):
    recording = video(tmp_path / "yard.mp4", [-3, -3, 3, -3]).read_bytes() + 20 * MEGABYTE
    assert http.post("/recordings?name=yard.mp4", content=recording).status_code == 202
    assert "so far" in http.get("/recordings").text
    wait_for(lambda: "1 incident." in http.get("/recordings").text)
    assert "Something happens." in http.get("/incidents").text


def test_the_proxy_takes_a_body_no_faster_than_the_coordinator_does(server, http):
    (coordinator,), chunks = map(psutil.Process, server.replicas("Coordinator")), iter(200 * [MEGABYTE])
    coordinator.suspend()
    try:
        with pytest.raises(httpx.WriteTimeout):
            http.post("/recordings?name=large.mp4", content=chunks, timeout=httpx.Timeout(10, write=2))
    finally:
        coordinator.resume()
    assert len(list(chunks)) > 150
    wait_for(lambda: http.get("/metrics").is_success and not any((server.data / "uploads").iterdir()))


def test_a_coordinator_s_death_shows_nothing_of_the_cluster(server, http):
    def cut_short():
        yield b"the start"
        wait_for(lambda: any((server.data / "uploads").iterdir()))
        psutil.Process(*server.replicas("Coordinator")).kill()

    response = http.post("/recordings?name=cut.mp4", content=cut_short())
    assert (response.status_code, response.text) == (500, "Internal Server Error")
