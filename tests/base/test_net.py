"""Which authorities a client trusts."""

import asyncio
import ssl
import subprocess

import httpx
import pytest

from chips_hermes.base.net import http_client


@pytest.fixture
async def tls_server(tmp_path):
    """A server on loopback whose certificate is its own authority: its URL, and that file."""
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    words = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    made = ["openssl", *words.split(), *names]
    await asyncio.to_thread(subprocess.run, made, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=context) as server:
        yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}", certificate


async def test_https_on_loopback_trusts_ssl_cert_file_and_still_takes_no_proxy(
    tls_server, monkeypatch
):
    url, certificate = tls_server
    async with http_client(url) as client:
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            await client.get("/")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setenv("HTTPS_PROXY", "a proxy that cannot be used")
    async with http_client(url) as client:
        assert (await client.get("/")).status_code == 204
