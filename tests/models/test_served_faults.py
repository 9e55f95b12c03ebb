"""Each protocol against a mock, and the faults that servers have."""

import contextlib
import threading
import time

import pytest
from helpers import images, linear, results

import pinprick
from pinprick.attacks.catalogue import ATTACKS, traits_of

DATA = images(4)
OPTIONS = {"eps": "4/255", "budget": 10}
SECRET = "s3cr3t-t0k3n"


@pytest.mark.parametrize(
    "path", ["/v2/models/m", "/v2/models/m/infer", "/v1/models/m:predict", "/predictions/m", "/"]
)
def test_each_protocol_gives_the_local_results(server, path):
    run = pinprick.run(f"http://{server.host}{path}", DATA, attack="noise", **OPTIONS)
    assert results(run) == results(pinprick.run(linear, DATA, attack="noise", **OPTIONS))
    assert run.queries == sum(rows for rows, *_ in server.requests)
    assert pinprick.verify(run).all_confirmed


@pytest.mark.parametrize("attack", [n for n, f in ATTACKS.items() if not traits_of(f).needs_boxes])
def test_every_attack_gives_the_local_results_within_the_batch_limit(server, attack):
    options = {"attack": attack, "norm": traits_of(ATTACKS[attack]).norms[0], "budget": 10}
    assert results(pinprick.run(server.url, DATA, **options)) == results(
        pinprick.run(linear, DATA, **options)
    )
    assert max(rows for rows, *_ in server.requests) == 3


FAULTS = {
    "429": lambda handler: handler.reply({}, 429),
    "503": lambda handler: handler.reply("<html>", 503),
    "cut": lambda handler: handler.reply({"outputs": []}, cut=True),
    "garbled": lambda handler: handler.reply(["what"]),
    "short": lambda handler: handler.reply(
        {"outputs": [{"name": "y", "datatype": "FP32", "shape": [0, 3], "data": []}]}
    ),
    "hang": lambda handler: time.sleep(2.5),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_changes_only_the_count(server, fault):
    server.fault = lambda handler, number: number == 4 and FAULTS[fault](handler)
    run = pinprick.run(server.url, DATA, timeout=2, **OPTIONS)
    assert results(run) == results(pinprick.run(linear, DATA, **OPTIONS))
    assert run.summary["queries_by_purpose"]["retries"] > 0
    assert run.queries == sum(rows for rows, *_ in server.requests)


def test_retry_after_is_honoured(server):
    server.fault = lambda handler, number: number == 1 and handler.reply({}, 429, retry_after=1)
    pinprick.run(server.url, DATA[:1], budget=1)
    assert server.requests[1][1] - server.requests[0][1] >= 1


def test_the_rate_limit_holds(server):
    start = time.monotonic()
    pinprick.run(server.url, DATA, rate=40, batch_size=1, attack="noise", **OPTIONS)
    assert time.monotonic() - start >= (len(server.requests) - 1) / 40


def test_several_requests_are_in_flight(server):
    meeting = threading.Barrier(4, timeout=20)
    server.fault = lambda handler, number: 2 <= number <= 5 and meeting.wait() < 0
    pinprick.run(server.url, DATA, batch_size=1, attack="noise", budget=1)
    assert not meeting.broken


@pytest.mark.parametrize(
    ("status", "requests", "message"), [(401, 1, "refused the login"), (503, 2, "answered 503")]
)
def test_refusals_are_not_hammered(server, status, requests, message):
    server.fault = lambda handler, number: handler.reply({}, status)
    with pytest.raises(pinprick.IncompleteError, match=message):
        pinprick.run(server.url, DATA, retries=1)
    assert len(server.requests) == requests


def test_a_new_version_stops_the_run_and_bars_its_resuming(server):
    server.fault = lambda handler, number: number == 5 and setattr(server, "version", "2")
    with pytest.raises(pinprick.IncompleteError, match="from version 1 to 2"):
        pinprick.run(server.url, DATA, out="run", **OPTIONS)
    with pytest.raises(pinprick.PinprickError, match="from version 1 to 2"):
        pinprick.run(server.url, DATA, out="run", **OPTIONS)


def test_a_redirect_is_not_followed(server):
    server.fault = lambda handler, number: handler.reply({}, 307, location=f"{server.url}/infer")
    with pytest.raises(pinprick.InputError, match="redirects"):
        pinprick.run(server.url, DATA[:1], header=[f"Authorization: Bearer {SECRET}"])
    assert len(server.requests) == 1


def test_an_unknown_certificate_is_refused(server):
    import ssl

    import trustme

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    accept = server.get_request
    server.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("", 0))
    with pytest.raises(pinprick.InputError, match="CERTIFICATE_VERIFY_FAILED"):
        pinprick.run(server.url.replace("http", "https"), DATA)
    assert not server.requests


def test_a_huge_reply_is_not_read_to_its_end(server, monkeypatch):
    sent = []

    def endless(handler, number):
        handler.send_response(200)
        handler.end_headers()
        with contextlib.suppress(OSError):
            for _ in range(1024):
                sent.append(handler.wfile.write(bytes(2**20)))
        return True

    monkeypatch.setattr("pinprick.models.served.transport.MOST_REPLY_BYTES", 4 * 2**20)
    server.fault = endless
    with pytest.raises(pinprick.IncompleteError, match="over the limit of 4 MiB"):
        pinprick.run(server.url, DATA[:1])
    assert len(sent) < 100


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nx: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_reply_that_drips_meets_the_deadline(server, start):
    def drip(handler, number):
        with contextlib.suppress(OSError):
            handler.wfile.write(start)
            for _ in range(100):
                time.sleep(0.05)
                handler.wfile.write(b"1")
        handler.close_connection = True
        return True

    server.fault = drip
    with pytest.raises(pinprick.IncompleteError, match=r"no whole reply within --timeout 0\.5"):
        pinprick.run(server.url, DATA[:1], timeout=0.5, retries=0)
