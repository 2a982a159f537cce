"""Every key here is made up when the test runs."""

import json
import random
import runpy
from pathlib import Path

import pytest

from core_ledger import Ledger
from core_ledger._text.secrets import Masker, mask_secrets
from core_ledger.hooks._files import data_folder
from core_ledger.hooks._relevance import query_for
from core_ledger.importing import import_files

MADE_UP = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/made_up_keys.py"))
KEY = MADE_UP["keys"](random.Random(1))["anthropic"]
PASSWORD = "zq7vexwhorl"


def test_no_made_up_secret_is_left():
    for kind, secret, text in MADE_UP["secrets_in_texts"](random.Random(0)):
        masked = mask_secrets(text)
        assert not MADE_UP["is_left"](secret, masked), kind
        assert mask_secrets(masked) == masked


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("postgres://app:pass/w0rd@db/app", "postgres://app:[secret]@db/app"),
        ("postgres://app:s3cr@t@db:5432/app.", "postgres://app:[secret]@db:5432/app."),
        ("DB_PASSWORD=swordfish make", "DB_PASSWORD=[secret] make"),
        ("DB_PASSWORD=my_secret_password", "DB_PASSWORD=[secret]"),
        ("password: swordfish\nport: 1", "password: [secret]\nport: 1"),
        ('connect(password="correct horse staple")', 'connect(password="[secret]")'),
        ('{\\"token\\": \\"a1b2c3d4e5\\"}', '{\\"token\\": \\"[secret]\\"}'),
        (
            "The password for the staging db is Winter24, ok",
            "The password for the staging db is [secret], ok",
        ),
        ("パスワードはWinter24です", "パスワードは[secret]です"),
        ("?a=1&api_key=a1b2c3d4e5&b=2", "?a=1&api_key=[secret]&b=2"),
        (f"Try {KEY}, é.", "Try [secret], é."),
        ("a <private>b <PRIVATE>c</private>\nd</private> e", "a [private] e"),
        ("a <private>never closed", "a [private]"),
    ],
)
def test_only_the_secret_is_masked(text, masked):
    assert mask_secrets(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "password = os.environ['DB_PASSWORD']",
        "def login(user: str, password: str, token: Token2 | None = None):",
        "connect(password=password, api_key=settings.API_KEY2)",
        "const token = await getToken(user1);",
        "exports.Socks5Auth = Socks5Auth; def f(api_key: _AzureApiKeyT | None): pass",
        "password: ${{ secrets.DB_PASSWORD }}",
        "postgres://app:${DB_PASSWORD}@db/app and redis://user:<password>@host",
        "API_KEY=your-api-key-here",
        "see http://localhost:3000/users/@ana and git@github.com:acme/api.git",
        "The password is hashed with argon2id, and the password is sha256.",
        "docker login --password-stdin && mysql -p app && mkdir -p build2024",
        '{"password": "Enter your password", "token": "identifier"}',
        "PWD=/home/ana/code2 tests passed: 12; bypass=true",
        "Text in `<private>` tags is left out, as is </private>.",
        *MADE_UP["lookalikes"](random.Random(0)),
    ],
)
def test_code_hashes_and_ids_stay_as_written(text):
    assert mask_secrets(text) == text


def test_a_password_is_masked_where_it_recurs():
    masker = Masker()
    masker.mask(f"PGPASSWORD={PASSWORD}")
    assert (
        Masker(masker.known).mask(f"I tried `{PASSWORD}`, then {PASSWORD}.")
        == "I tried `[secret]`, then [secret]."
    )


def test_no_model_is_asked_about_a_secret():
    query = query_for(f"Why does {KEY} fail with PGPASSWORD={PASSWORD}? <private>diagnosis</private>")
    assert query.split() == ["Why", "does", "fail", "with", "[private]"]


def bytes_of(database):
    paths = [*database.parent.glob(f"{database.name}*"), *data_folder().rglob("*")]
    return b"".join(path.read_bytes() for path in paths if path.is_file()).lower()


def assert_no_trace(database):
    for secret in (KEY[20:40], KEY[-20:-4], PASSWORD, PASSWORD[3:], "lymphoma"):
        assert secret.lower().encode() not in bytes_of(database)


@pytest.mark.parametrize("client", ["claude-code", "codex"])
@pytest.mark.parametrize("way", ["hook", "import"])
def test_none_reaches_the_file_or_a_vector(agent, client, way, database, home, texts, bag_of_words):
    talk = agent(client=client)
    stop = (lambda: talk.hook("Stop")) if way == "hook" else lambda: None
    talk.say("user", f"Use {KEY} and postgres://app:{PASSWORD}@db <private>lymphoma</private>")
    stop()
    talk.say("user", "<private>lymphoma</private>")
    talk.run(f"ship {'x ' * 140} {KEY}")
    talk.say("assistant", f"I logged in with {PASSWORD}.")
    stop()
    history = {"display": f"And {KEY}", "timestamp": 1767600000000, "project": "/srv", "sessionId": "s"}
    (home / "history.jsonl").write_text(json.dumps(history))
    model = bag_of_words()
    with Ledger.open(database, model) as ledger:
        import_files(ledger, [talk.transcript, home / "history.jsonl"])
        ledger.embed()
    assert len(texts()) == 4
    assert not any(secret in text for text in model.embedded for secret in (KEY[20:40], PASSWORD))
    assert_no_trace(database)


def test_those_already_stored_are_masked_leaving_no_byte(database, cli, bag_of_words):
    text = f"Use {KEY} for billing. We run Postgres. <private>I have lymphoma</private>"
    claims = [
        {"subject": "app", "predicate": "database", "value": "Postgres", "quote": "We run Postgres"},
        {"subject": "user", "predicate": "illness", "value": "lymphoma"},
        {"subject": "billing", "predicate": "credential", "value": KEY},
    ]
    with Ledger.open(database, bag_of_words()) as ledger:
        ledger.remember("a", f"Logged in with {PASSWORD}.", source_id="echo", expires_at="2020-01-01")
        ledger.remember("a", text, source_id="own", claims=claims, pinned=True)
        ledger.remember("a", text, source_id="added")
        ledger.add_claims("a", "added", claims)
        ledger.remember("a", f"PGPASSWORD={PASSWORD}", source_id="old")
        ledger.replace("a", "old", "Rotated.")
        ledger.remember("a", "Nothing to hide", source_id="plain")
        ledger.remember("b", "See the field", source_id="field", metadata={"env": {"password": PASSWORD}})
        assert "billing" in ledger.recall("a", "billing").text
        listed = "a\techo\na\town\na\tadded\na\told\nb\tfield\n"
        assert cli("mask-secrets", database, "--dry-run").startswith(listed)
        assert PASSWORD.encode() in bytes_of(database)
        assert ledger.mask_secrets() == {"a": ["echo", "own", "added", "old"], "b": ["field"]}
        assert_no_trace(database)
        assert ledger.embed() == 4
        assert ledger.verify() == 7
        assert [event.source_id for event in ledger.events("a")] == ["own", "added", "old", "plain"]
        assert "Use [secret] for billing" in ledger.recall("a", "billing").text
        assert {fact.value: fact.quote for fact in ledger.profile("a")}["Postgres"] == "We run Postgres"
        assert ledger.history("a", "old")[0].text == "PGPASSWORD=[secret]"
    assert "in 0 events" in cli("mask-secrets", database)


@pytest.mark.parametrize(
    "form",
    [
        "PASSWORD_DB=@@",
        "AUTH_PASSWORD=swordfish",
        "CACHE_PASSWORD=@@",
        "API_KEY_OPENAI=@@88a",
        "DB_PASSWORD=a(@@",
        "DB_PASSWORD=a\\b@@",
        'password="a\\"@@"',
        'password: "{@@"',
        'password: "Correct horse @@ 9"',
        "  MYSQL_ROOT_PASSWORD: Swordfish",
        "spring.datasource.password=Swordfish",
        "password: swordfish # prod",
        "password:\n  @@",
        "postgres://ana@example.com:@@@db/app",
        "ana:@@@tcp(db:3306)/app",
        "jdbc:oracle:thin:scott/@@@db:1521",
        "sqlcmd -U sa -P @@",
        'echo "@@" | docker login -u ana --password-stdin',
        "mysql -p'my @@'",
        'curl -u "ana:my @@" localhost',
        "ALTER USER ana WITH PASSWORD 'my @@';",
        "define('DB_PASSWORD', '!@@');",
        '<add key="Password" value="@@"/>',
        "the db password's @@",
    ],
)
def test_a_password_is_found_in_settings_commands_and_addresses(form):
    masked = mask_secrets(form.replace("@@", PASSWORD, 1))
    assert "vexwhorl" not in masked
    assert "wordfish" not in masked


@pytest.mark.parametrize(
    "text",
    [
        "fn sign(key: PKey<Private>) -> Vec<u8> { todo!() } fails to build",
        "pip install git+ssh://git@github.com:acme/api.git@main",
        "TOKEN_URL=login.example.com/oauth2v1a2b3 SECRET_KEY_ID=a1b2c3d4e5f6",
        "DB_PASSWORD: SecretStr",
        "DB_PASSWORD=read_password(1)",
        "The password is base64-encoded",
    ],
)
def test_what_only_resembles_a_secret_or_a_tag_stays(text):
    assert mask_secrets(text) == text


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ('a <private why="health">b</private> c', "a [private] c"),
        ("a < private >b</ private> c", "a [private] c"),
        ("a <private>b `</private>` c</private> d", "a [private] d"),
        ("the rest of a paste</private> a", "[private] a"),
        ("word<private>b", "word[private]"),
    ],
)
def test_private_tags_as_people_write_them(text, masked):
    assert mask_secrets(text) == masked


@pytest.mark.parametrize("told", [PASSWORD, f"The password is {PASSWORD}, keep it safe"])
def test_a_password_told_in_private_is_masked_where_the_agent_uses_it(told):
    masker = Masker()
    masker.mask(f"Log in with <private>{told}</private>")
    used = masker.mask(f"ship -p{PASSWORD} ana:{PASSWORD}@db/{PASSWORD}")
    assert used == "ship -p[secret] ana:[secret]@db/[secret]"
