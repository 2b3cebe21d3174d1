import pytest

from tests.helpers import refused, said

# Assembled here, so that no scanner takes this file for a leak.
SECRET = "Zq8" + "vT3mK9xW" * 4
KEY = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + SECRET + "\n" + SECRET


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (f"export API_TOKEN={SECRET}", "export API_TOKEN=[redacted]"),
        (f'{{"client_secret": "{SECRET}", "a": 1}}', '{"client_secret": "[redacted]", "a": 1}'),
        (f"AWS_SECRET_ACCESS_KEY = {SECRET}/x+", "AWS_SECRET_ACCESS_KEY = [redacted]"),
        ("DB_PASSWORD=swordfish then restart", "DB_PASSWORD=[redacted] then restart"),
        ("password: swordfish\nuser: me", "password: [redacted]\nuser: me"),
        ("the password is hunter2.", "the password is [redacted]."),
        ("run it with --password s3cret! now", "run it with --password [redacted] now"),
        ("postgres://app:p@ss:w0rd@db.example/x", "postgres://app:[redacted]@db.example/x"),
        (f"Authorization: Bearer {SECRET}", "Authorization: Bearer [redacted]"),
        (f"use ghp_{SECRET} or sk-ant-api03-{SECRET}.", "use [redacted] or [redacted]."),
        ("id AKIA" + "ABCDEFGH23456789", "id [redacted]"),
        (f"eyJ{SECRET}.eyJ{SECRET}.{SECRET}", "[redacted]"),
        (f"Here:\n{KEY}\n-----END OPENSSH PRIVATE KEY-----\nDone", "Here:\n[redacted]\nDone"),
        (f"{KEY}\n\nand it was cut", "[redacted]\n\nand it was cut"),
    ],
)
def test_secrets_are_masked(memory, text, kept):
    written = memory.remember(text)
    assert (written.record.text, written.redacted > 0) == (kept, True)
    again = memory.remember(kept)
    assert (again.record.text, again.redacted) == (kept, 0)


@pytest.mark.parametrize(
    "text",
    [
        "Rotate the API key every month",
        "The password is stored in the vault, and the token is short-lived",
        "The secret: practise every day",
        "Set max_tokens=4096 and use the primary key: id",
        "token = os.environ['TOKEN']; password=$DB_PASSWORD; api_key=<your key>",
        "def login(token: str, password: str) -> None",
        "client = Client(api_key=api_key, token=settings.token)",
        "See https://example.org:8080/a@b and commit 3f2a9c1d5e7b8a6f4c2d1e0f9a8b7c6d5e4f3a2b",
        "A risk-assessment-of-the-whole-thing uses Bearer authentication",
    ],
)
def test_ordinary_talk_is_kept(memory, text):
    assert memory.remember(text).record.text == text


def test_every_field_and_every_way_in_is_masked(memory, home):
    leak = f"token={SECRET}"
    id = memory.remember(
        "x",
        title=leak,
        tags=[leak],
        data={"a": [leak], "password": SECRET},
        source_uri=f"https://u:{SECRET}@h",
        citations=[f"https://h?{leak}"],
    ).record.id
    memory.forget(memory.revise(id, leak, reason=leak).record.id, reason=leak)
    memory.capture([said(leak, data={"k": leak})])
    with refused("invalid_argument", "ref"):
        memory.remember("x", ref=f"ghp_{SECRET}")
    memory.export(home / "all.jsonl")
    assert not [file for file in home.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()]
