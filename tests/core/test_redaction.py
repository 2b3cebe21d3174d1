import pytest

from tests.helpers import only_sqlite, said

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
        *(
            (form.format(value), form.format("[redacted]"))
            for form, value in {
                "SECRET_KEY_BASE={}": "9f8e7d6c5b4a39281706f5e4",
                "OPENAI_KEY={}": "9f8e7d6c5b4a39281706f5e4",
                "DB_PASSWORD_PROD={}": "Xk9(mP2$vL",
                "PGPASSWORD={} psql": "Ab3'x9Kq77",
                "DB_PASS='{}'": "{Xk9mP2vL7q",
                "Uid=sa;Pwd={};Database=orders": "Tr0ub4dor3",
                "https://h/?token={}&page=2": "abc123def456",
                "**Password:** `{}`": "Tr0ub4dor3",
                "os.environ['API_TOKEN'] = '{}'": "abc123def456",
                'api_key: str = "{}"': "abc123def456",
                "password      = {} # prod": "correct.horse.battery",
                "<password>{}</password>": "Tr0ub4dor3",
                "ENV API_TOKEN {}": "abc123def456",
                "client_secret: {}": "abcdefghijklmnopqrstuvwx",
                "My API key is {}.": "abc123def456",
                '\\"password\\": \\"{}\\"': "Tr0ub4dor3",
                "one\\n{}": f"ghp_{SECRET}",
                "postgres://app:{}@db.example/x": "ab/cd+EF12",
                "curl -s -u admin:{} https://h": "Tr0ub4dor3",
                "mysql -u root -p{} orders": "Tr0ub4dor3",
                "aws configure set aws_secret_access_key {}": "wJalr/XUtnFEMI+bPxRfiCYzz",
                "aws configure set profile.dev.aws_session_token {} --profile x": "abcdefghijklmnopqrstuvwx",
                "npm config set //example.test/:_authToken {}": "abc123def456",
                "git config --global github.token {}": "abc123def456",
                "setx DB_PASSWORD {}": "Tr0ub4dor3",
                "set -x API_TOKEN '{}'": "abc123def456",
                "sshpass -p {} ssh host": "swordfish",
                "docker login -u me -p {} host": "swordfish",
                "redis-cli -h cache -a {} ping": "swordfish",
                "gh secret set DEPLOY --body '{}'": "swordfish",
                "API_TOKEN={}": "a1" * 5000,
                "aws configure set aws_secret_access_key \\\n  {}": "wJalr/XUtnFEMI+bPxRfiCYzz",
                'run(["psql", "--password", "{}"])': "swordfish",
                "twine upload -u __token__ -p {} dist/*": "swordfish",
                "poetry config pypi-token.own {}": "abc123def456abc123def456",
                "az keyvault secret set --name db --value {}": "swordfish",
                "aws ssm put-parameter --name /db/password --value {}": "swordfish",
                "vault login {}": "hvs.abc123def456abc123def456",
                "sqlcmd -U sa -P {}": "swordfish",
                "keytool -list -storepass {}": "swordfish",
                "openssl pkcs12 -passin pass:{}": "swordfish",
                "echo {} | docker login --password-stdin": "swordfish",
            }.items()
        ),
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
        "The signing key is Ed25519, the encryption key is AES-256, and the token is base64-encoded",
        "The cost per token is $0.00002; SyntaxError: Unexpected token: 'else'",
        "Credentials: ~/.aws/credentials\nReset password: https://example.org/reset",
        "first_pass=complete max_token=4096 PWD=/home/me PARTITION_KEY=customer",
        "http://localhost:8080?user=bob@example.org and http://h:80/a@b",
        "A risk-assessment-of-the-whole-thing uses Bearer authentication",
    ],
)
def test_ordinary_talk_is_kept(memory, text):
    assert memory.remember(text).record.text == text


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>x</private>b", "a b"),
        ("a <PRIVATE>x <private>y</private> z</private>b", "a b"),
        ("a <private>never closed", "a"),
        ("wrap it in `<private>` tags", "wrap it in `<private>` tags"),
    ],
)
def test_what_is_marked_private_is_never_stored(memory, text, kept):
    assert memory.remember(text, title=text).record.title == kept
    assert memory.capture([said(text), said("<private>all of it</private>")]).empty == 1
    assert {record.text for record in memory.records().records} == {kept}


@only_sqlite
@pytest.mark.parametrize(
    "talk",
    [
        "set DB_PASSWORD before running it",
        "set the password policy first",
        "set token_bucket refill_rate higher",
        "run aws configure set aws_secret_access_key and paste it",
        "the access_token expiration_timestamp is checked",
        "After docker login run docker run -p 8080:80 nginx",
        "gh secret set NPM_TOKEN --repo acme/api2",
        "set password_encryption scram-sha-256",
        "sshpass -p is insecure",
        "The --password flag is deprecated",
        "We dump mysql nightly, then cp -pr backups",
        "use --private-key ~/.ssh/id_ed25519",
        "vault login -method=oidc",
    ],
)
def test_talk_about_setting_a_secret_is_kept(memory, talk):
    assert memory.remember(talk).record.text == talk
