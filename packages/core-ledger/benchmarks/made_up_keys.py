"""Keys in the shapes that services issue, and things that only look like them. All are drawn at random."""

import base64
import json
import random
import string
import uuid

ALNUM = string.ascii_letters + string.digits
URL_SAFE = ALNUM + "_-"
HEX = "0123456789abcdef"
UPPER = string.ascii_uppercase + "234567"


def _some(rng: random.Random, count: int, alphabet: str = ALNUM) -> str:
    return "".join(rng.choices(alphabet, k=count))


def keys(rng: random.Random) -> dict[str, str]:
    """One of each kind that can be told by its shape alone."""

    def some(count: int, alphabet: str = ALNUM) -> str:
        return _some(rng, count, alphabet)

    def encoded(value: object) -> str:
        return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")

    digits = string.digits
    return {
        "anthropic": f"sk-ant-api03-{some(93, URL_SAFE)}AA",
        "anthropic oauth": f"sk-ant-oat01-{some(93, URL_SAFE)}AA",
        "openai": f"sk-{some(20)}T3BlbkFJ{some(20)}",
        "openai project": f"sk-proj-{some(74, URL_SAFE)}T3BlbkFJ{some(74, URL_SAFE)}",
        "openai-like": f"sk-{some(48)}",
        "openrouter": f"sk-or-v1-{some(64, HEX)}",
        "deepseek": f"sk-{some(32, HEX)}",
        "groq": f"gsk_{some(52)}",
        "xai": f"xai-{some(80)}",
        "perplexity": f"pplx-{some(48)}",
        "hugging face": f"hf_{some(34, string.ascii_letters)}",
        "replicate": f"r8_{some(37)}",
        "github": f"ghp_{some(36)}",
        "github oauth": f"gho_{some(36)}",
        "github app": f"ghs_{some(36)}",
        "github fine-grained": f"github_pat_{some(22)}_{some(59)}",
        "gitlab": f"glpat-{some(20)}",
        "aws": f"AKIA{some(16, UPPER)}",
        "google": f"AIza{some(35, URL_SAFE)}",
        "google oauth": f"GOCSPX-{some(28)}",
        "slack bot": f"xoxb-{some(12, digits)}-{some(13, digits)}-{some(24)}",
        "slack webhook": f"https://hooks.slack.com/services/T{some(8, UPPER)}/B{some(10, UPPER)}/{some(24)}",
        "stripe": f"sk_live_{some(24)}",
        "stripe restricted": f"rk_live_{some(99)}",
        "stripe webhook": f"whsec_{some(32)}",
        "sendgrid": f"SG.{some(22)}.{some(43)}",
        "npm": f"npm_{some(36)}",
        "pypi": f"pypi-AgEIcHlwaS5vcmc{some(150, URL_SAFE)}",
        "docker": f"dckr_pat_{some(27)}",
        "digitalocean": f"dop_v1_{some(64, HEX)}",
        "shopify": f"shpat_{some(32, HEX)}",
        "linear": f"lin_api_{some(40)}",
        "notion": f"ntn_{some(11, digits)}{some(35)}",
        "supabase": f"sbp_{some(40, HEX)}",
        "databricks": f"dapi{some(32, HEX)}",
        "doppler": f"dp.pt.{some(43)}",
        "vault": f"hvs.{some(95)}",
        "telegram": f"{some(10, '123456789')}:AA{some(33)}",
        "age": f"AGE-SECRET-KEY-1{some(58, 'QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L')}",
        "jwt": f"{encoded({'alg': 'HS256', 'typ': 'JWT'})}.{encoded({'sub': some(12)})}.{some(43)}",
    }


KEY_SETTINGS = (
    "here it is: {} can you try again?",
    "Use {}.",
    "{}",
    "I put `{}` in the dashboard",
    'client = Client("{}")',
    "これを使って{}ください",
)
PASSWORD_SETTINGS = (
    "DATABASE_URL=postgres://app:{}@db.internal:5432/app",
    "it connects to redis://:{}@cache:6379/0 on start",
    "git clone https://ana:{}@git.example.com/acme/api.git",
    "export DB_PASSWORD={}",
    "PGPASSWORD={} psql -h db -U app",
    'SECRET_KEY = "{}"',
    '{{"user": "app", "password": "{}"}}',
    "db:\n  password: {}\n  port: 5432",
    "const apiKey = '{}';",
    "aws_secret_access_key = {}",
    "Server=db;User Id=sa;Password={};Encrypt=true",
    "mysql -u root --password={} app",
    "mysql -u root -p{} app",
    "docker login -u ana --password {}",
    "curl -u ana:{} https://api.example.com",
    "curl -H 'Authorization: Bearer {}' https://api.example.com",
    "https://api.example.com/v1/items?access_token={}&page=2",
    "the staging database password is {} by the way",
    "ALTER USER app WITH PASSWORD '{}';",
)
# Here nothing but its randomness tells a secret from the next word.
RANDOM_SETTINGS = (
    "- name: DB_PASSWORD\n  value: {}",
    '{{"name": "API_TOKEN", "value": "{}"}}',
    "ENV JWT_SECRET {}",
    "define('DB_PASSWORD', '{}');",
    "aws configure set aws_secret_access_key {}",
    "gh secret set DEPLOY_KEY --body {}",
    "client_secret: >-\n  {}",
    "| admin password | {} |",
    "Cookie: theme=dark_high_contrast; sessionid={}",
    "https://discord.com/api/webhooks/1234567890/{}",
    "https://acme.blob.core.windows.net/logs?sv=2022-11-02&sig={}",
    f"The pair is AKIA{'Q' * 16} / {{}}",
)


def secrets_in_texts(rng: random.Random) -> list[tuple[str, str, str]]:
    """The kind, the secret and a text that holds it."""
    found = [(kind, key, each.format(key)) for each in KEY_SETTINGS for kind, key in keys(rng).items()]
    for setting in PASSWORD_SETTINGS:
        word = rng.choice(["hunter", "Winter", "tr0ub4dor", "correct-horse"])
        for password in (_some(rng, 18), _some(rng, 32, HEX), f"{word}{rng.randrange(10, 9999)}!x"):
            found.append((setting, password, setting.format(password)))
    found += [(each, key, each.format(key)) for each in RANDOM_SETTINGS for key in [_some(rng, 40)]]
    for kind in ("RSA ", "OPENSSH ", "EC ", ""):
        lines = [_some(rng, 64, ALNUM + "+/") for _ in range(6)]
        pem = "\n".join([f"-----BEGIN {kind}PRIVATE KEY-----", *lines, f"-----END {kind}PRIVATE KEY-----"])
        found += [("private key", lines[3], text) for text in (pem, json.dumps(pem), pem[:-60])]
    return found


def lookalikes(rng: random.Random) -> list[str]:
    """Hashes and ids, which must stay."""
    identifier, digest = uuid.UUID(int=rng.getrandbits(128)), base64.b64encode(rng.randbytes(64)).decode()
    return [
        f"fixed in commit {_some(rng, 40, HEX)}",
        f"git cherry-pick {_some(rng, 7, HEX)}",
        f"image: postgres@sha256:{_some(rng, 64, HEX)}",
        f"md5 {_some(rng, 32, HEX)}  dump.sql",
        f'"integrity": "sha512-{digest}"',
        f"request_id={identifier}",
        f'{{"id": "{identifier}", "key": "user:{rng.randrange(10**6)}"}}',
        f"cache_key = '{_some(rng, 32, HEX)}'",
        f"Idempotency-Key: {identifier}",
        f"customer cus_{_some(rng, 14)} paid with pi_{_some(rng, 24)}",
        f"the call toolu_01{_some(rng, 22)} in chatcmpl-{_some(rng, 29)} failed",
        f"instance i-0{_some(rng, 16, HEX)} in vpc-0{_some(rng, 16, HEX)}",
        f"https://docs.google.com/document/d/1{_some(rng, 43, URL_SAFE)}/edit",
        f"trace {_some(rng, 26, '0123456789ABCDEFGHJKMNPQRSTVWXYZ')} and ObjectId('{_some(rng, 24, HEX)}')",
        f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{_some(rng, 43)} ana@laptop",
        f"dist/assets/index-{_some(rng, 8)}.js is built by task-{_some(rng, 32, HEX)}",
        f"the auth token bug was fixed in {_some(rng, 40, HEX)}",
        f"max_tokens={rng.randrange(10**5)}, token_count: {rng.randrange(10**7)}",
    ]


def is_left(secret: str, masked: str) -> bool:
    """Whether eight characters in a row of the secret's second half are still there."""
    start = min(len(secret) // 2, len(secret) - 8)
    return any(secret[place : place + 8] in masked for place in range(start, len(secret) - 7))
