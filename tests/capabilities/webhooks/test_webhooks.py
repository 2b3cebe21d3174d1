import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from remanent.capabilities.webhooks.delivery import address_for
from tests.helpers import eventually, note, refused, sql


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append((self.rfile.read(int(self.headers["content-length"])), dict(self.headers)))
            if self.path == "/slow":
                server.released.wait(30)
            self.send_response(server.status)
            for name, value in server.headers.items():
                self.send_header(name, value)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status, server.url = [], 204, f"http://127.0.0.1:{server.server_port}/in"
        server.headers, server.released = {}, threading.Event()
        thread = threading.Thread(target=server.serve_forever, args=[0.05])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def hooked(opened, db, monkeypatch):
    monkeypatch.setenv("REMANENT_PRIVATE_WEBHOOKS", "1")
    return opened(db)


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "169.254.0.7",
        "100.64.0.1",
        "0.0.0.0",
        "224.0.0.1",
        "::1",
        "fe80::1%eth0",
        "fd00::1",
        "::ffff:10.0.0.1",
        "64:ff9b::a00:1",
        "2002:a00:1::",
    ],
)
def test_a_name_with_any_private_address_is_refused(address):
    """Nothing is looked up or connected to."""
    public = "93.184.215.14"
    assert address_for("https://hooks.test/", allow_private=False, resolver=lambda host: [public]) == public
    assert address_for("http://hooks.test/", allow_private=True, resolver=lambda host: [address]) == address
    for url, addresses in (("https://hooks.test/", [public, address]), ("http://hooks.test/", [public])):
        with refused("forbidden", "private_webhooks"):
            address_for(url, allow_private=False, resolver=lambda host, addresses=addresses: addresses)


def test_webhooks_are_signed_retried_given_up_and_replayed(opened, db, receiver, monkeypatch):
    with refused("forbidden"):
        opened(db).webhook_add(receiver.url)
    monkeypatch.setenv("REMANENT_PRIVATE_WEBHOOKS", "1")
    memory = opened(db)
    added = memory.webhook_add(receiver.url, operations=["remember"])
    id = note(memory, "The walrus")
    memory.forget(id)
    note(memory, "Elsewhere", space="other")
    assert memory.maintain().delivered == 1 and b"walrus" not in receiver.posts[0][0]
    event = Webhook(added.secret).verify(*receiver.posts[0])
    assert (event["type"], event["data"]["changes"]) == ("remanent.remember", {"records added": [id]})

    receiver.status = 500
    note(memory, "Another")
    for attempt in range(1, 8):
        assert memory.maintain().undelivered == 1 and memory.dead_letters().letters[0].attempts == attempt
        sql(db, "UPDATE letters SET due = 0 WHERE due IS NOT NULL")
    assert memory.maintain().undelivered == 0 and memory.dead_letters().letters[0].retry_at is None
    receiver.status = 200
    assert memory.dead_letter_retry().letters == []
    assert memory.webhook_replay(added.webhooks[0].id, since="2020-01-01").queued == 2
    assert (len(receiver.posts), len({headers["webhook-id"] for _, headers in receiver.posts})) == (11, 2)
    note(opened(db, consolidate_every=0.05), "By itself")
    eventually(lambda: len(receiver.posts) == 12)
    assert memory.webhook_remove(added.webhooks[0].id).webhooks == [] and memory.verify().ok


@pytest.mark.parametrize(
    ("status", "retry_after"), [(410, None), (503, "3600"), (429, "Fri, 01 Jan 2100 00:00:00 GMT")]
)
def test_a_receiver_that_says_stop_or_wait_is_left_alone(hooked, db, receiver, status, retry_after):
    receiver.status, receiver.headers = status, {"retry-after": retry_after} if retry_after else {}
    hooked.webhook_add(receiver.url, operations=["remember"])
    for text in ("One", "Two", "Three"):
        note(hooked, text)
        hooked.maintain()
        sql(db, "UPDATE letters SET due = 0 WHERE due IS NOT NULL")
    (hook,) = hooked.webhooks().webhooks
    assert (len(receiver.posts), hook.stopped, hook.paused_until is None) == (1, status == 410, status == 410)
    receiver.status, receiver.headers = 204, {}
    assert hooked.dead_letter_retry().letters == [] and len(receiver.posts) == 4


def test_a_slow_receiver_keeps_no_other_tenants_waiting(hooked, receiver):
    hooked.webhook_add(receiver.url.replace("/in", "/slow"), space="a")
    hooked.webhook_add(receiver.url, space="b")
    note(hooked, "First", space="a")
    with ThreadPoolExecutor() as pool:
        done = pool.submit(hooked.maintain)
        eventually(lambda: receiver.posts)
        note(hooked, "Second", space="b")
        eventually(lambda: len(receiver.posts) == 2)
        receiver.released.set()
    assert (done.result().delivered, done.result().undelivered) == (2, 0)
