"""Secrets with no shape of their own, known by where they stand: in a URL, command, assignment or sentence.

Code is full of the same places, holding a variable, a type or an example. Those stay as they are written.
"""

import re
from collections.abc import Callable, Iterator

Span = tuple[int, int]

_ARGUMENT = r"""['"]?(?P<value>(?<=')[^\n']{3,300}(?=')|(?<=")[^\n"]{3,300}(?=")|[^\s'"`]{3,300})"""
# Each pattern is tried only on a text that has the word before it.
_PLACES = (
    ("://", r"://[^\s:/@]{0,200}:(?P<value>[^\s/]{1,300}|(?!\d+/)[^\s@]{1,100})@[\w\[${]"),
    ("://", r"://(?=[\w-]{0,40}\d)(?P<value>[\w-]{20,300})@\w"),
    ("://", r"://[^\s:/@]{1,100}@[^\s:/@]{1,100}:(?P<value>[^\s/]{1,300})@[\w\[]"),
    ("@tcp(", r"\w:(?P<value>[^\s:]{1,300})@tcp\("),
    ("jdbc:oracle", r"jdbc:oracle:\w{1,9}:\w{1,100}/(?P<value>\S{1,300})@"),
    ("curl", r"""\bcurl\b[^\n]{0,300}? (?:-u|--user)[ =]?['"][^\s:]{1,100}:(?P<value>[^\n'"]{3,300})"""),
    ("curl", rf"\bcurl\b[^\n]{{0,300}}? (?:-u ?|--user[ =])[^\s:]{{1,100}}:{_ARGUMENT}"),
    ("mysql", rf"\bmysql\w{{0,9}}\b[^\n|;&]{{0,200}}? -p{_ARGUMENT}"),
    (" -p ", rf"\b(?:sshpass|docker login|mongosh)\b[^\n|;&]{{0,200}}? -p {_ARGUMENT}"),
    ("sqlcmd", rf"\bsqlcmd\b[^\n|;&]{{0,200}}? -P ?{_ARGUMENT}"),
    ("echo ", rf"\becho (?:-n )?{_ARGUMENT}['\"]? ?\|[^\n|;&]{{0,200}}?(?:sudo -S|--password-stdin)"),
    ("redis-cli", rf"\bredis-cli\b[^\n|;&]{{0,200}}? -a {_ARGUMENT}"),
    ("bearer ", r"\b[Bb]earer (?=\S{0,99}\d|[A-Za-z]{0,9}[a-z][A-Z])(?P<value>[\w.+/=~!-]{8,})"),
    ("authorization", r"""[Aa]uthorization['"]?: ['"]?(?:Basic|[Tt]oken) (?P<value>[\w.+/=~-]{12,})"""),
    (
        "cookie: ",
        r"[Cc]ookie: [\w-]{1,60}=(?P<value>(?=[^\n]{0,300}[^\W_]{20})[\w%.+/=-]+(?:; [^\s'\"`;]+)*)",
    ),
    ("/webhooks/", r"/api/webhooks/\d+/(?P<value>[\w-]{30,})"),
    ("sig", r"[?&](?:sig|X-Amz-Signature)=(?P<value>[\w%+/=-]{30,})"),
    ("<password>", r"<[Pp]assword>(?P<value>[^<\n]{1,300})</"),
)

_PASSWORD = r"pass(?:word|wd|phrase)|(?<![a-z])pass|(?<![a-z])pwd?|(?<=require)pass"
_KEY = (
    r"secret_key_base|secret|token|credentials?|(?<![a-z])auth|(?-i:(?<=[A-Z]_)KEY)"
    r"|(?:api|access|account|app|auth|client|encryption|license|master|private|secret|signing)[ _-]?key"
)
_NAME = rf"(?:(?P<password>{_PASSWORD})|{_KEY})"
_NAME_HINTS = ("pass", "pw", "secret", "token", "credential", "auth", "key")
_SPOKEN_PASSWORDS = (
    "password",
    "passphrase",
    "pw",
    "identified by",
    "passwort",
    "mot de passe",
    "contraseña",
    "senha",
    "пароль",
)
_UNSPACED_PASSWORDS = ("パスワード", "密码", "密碼", "비밀번호")
_VALUE = (
    r"""(?:[bru]?(?P<quote>\\?["'`])(?P<quoted>[^\n]{0,2000}?)(?<![^\\]\\)(?P=quote)"""
    r"""|(?P<bare>[^\s"'`\\=](?:[^\s"'`\\]|\\(?![nrt\\])(?=[^\s"'`])){0,2000}))"""
)
# What may follow the name: a stage, or in capitals whose it is, as in API_KEY_OPENAI.
_WHOSE = (
    r"_(?:prod|production|dev|staging|test|live|\d+)"
    r"|(?P<whose>(?-i:(?:_(?![A-Z]{0,20}(?:KEY|TOKEN|SECRET|PASS|PW|CREDENTIAL|AUTH))[A-Z\d]{1,20}){1,3}))"
)
_ABOUT_ONE = (
    r"_(?:ID|FILE|PATH|DIR|UR[LI]|ENDPOINT|HOST|NAME|FIELD|HEADER|PREFIX|TYPE|MODE|METHOD|ALG\w*|HASH\w*|RE|REGEXP?"
    r"|PATTERN|POLICY|TTL|EXPIR\w+|TIMEOUT|VERSION|REGION|DOMAIN|PROVIDER|USER\w*|ARN|LABEL|PROMPT|ERROR)\b"
)
_ASSIGNED = (
    rf"""(?i){_NAME}(?:{_WHOSE})?(?:\\?["'`]\]?|\*\*)?"""
    rf"(?P<sign>[ \t]{{0,40}}(?:: ?(?:str|string) =|:=|=>|[=:：])(?:\*\*)?[ \t]{{0,40}}){_VALUE}"
)
_OPTION = rf"(?i)--(?:[a-z]{{1,20}}-){{0,3}}{_NAME}(?P<sign>[ =]){_VALUE}"
# Wherever else a name leads to its value: two arguments, two cells of a table, two lines of YAML.
_BETWEEN = r"""["']?(?:,?\s{1,40}["']?value["']?(?:: |=)|:(?: [>|]-?|\r?\n)\s{1,40}| \| | --body |,? )"""
_BESIDE = rf"(?i){_NAME}(?P<sign>{_BETWEEN}){_VALUE}"
_SETTER = r"(?:define|setdefault|(?:[sg]et|put)env|environ\.get)"
_SET = rf"""(?i){_SETTER}\(["']\w{{0,60}}?{_NAME}["'](?P<sign>, ?){_VALUE}"""
_SAID = (
    rf"(?i)\b(?:(?P<password>{'|'.join(_SPOKEN_PASSWORDS)})|{_KEY}|key)"
    r"(?: (?:for|of|on)(?: [\w.-]{1,30}){1,4}?(?= is | was |: ))?"
    rf"(?P<sign>(?:['’]s| (?:is|was|to|ist|es|est|é))?(?: now)?:? ){_VALUE}"
)
_SAID_UNSPACED = rf"(?P<password>{'|'.join(_UNSPACED_PASSWORDS)})(?P<sign>[はを是为為는:： ]{{1,3}}){_VALUE}"

_STANDS_FOR_ONE = (
    r"(?i)\$[{(]|\$[a-z_]+\d?$|\$\d$|\$env:|\{\{|[{<][a-z_. -]*(?:$|[\[(:!])|[{<].*[}>]"
    r"|[\[(].*[\])]$|%[s(]|%\w+%$|[*.…•x-]+$|.*\.\.\.$"
    r"|[/~]\w*/|\./|\w+://|your[_ -]|.*[_-]here$"
    r"|(?:pass(?:word|wd)?|token)$"
    r"|(?:none|null|nil|true|false|yes|no|undefined|required|optional|str|string|text|bytes|redacted)$"
)
_NOT_SECRET = (
    r"(?i)(?:(?:public|publishable)[ _-]?(?:\w{0,12}key|token)"
    r"|(?:cache|sort|partition|primary|idempotency|page|next)[ _-]?(?:key|token))(?:_\w+)?\W*$"
)
_NAME_OF_A_FIELD = r"(?i)(?:[a-z_-]*[_-])?(?:pass(?:word|wd)?|pwd?|secret|token|key)"
_EXPRESSION = r"[*&!@-]{0,2}[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)[A-Za-z_]\w*)*(?:[(\[<].*)?"
_ALGORITHM = r"(?i)(sha|md|argon|pbkdf|base|utf|aes|scram)[a-z-]*\d+\w{0,2}(?:-[a-z]+)?"


def password_spans(text: str) -> Iterator[Span]:
    lower = text.lower()
    for hint, pattern in _PLACES:
        for found in re.finditer(pattern, text) if hint in lower else ():
            if not re.match(_STANDS_FOR_ONE, found["value"]):
                yield found.span("value")
    is_named = any(hint in lower for hint in _NAME_HINTS)
    if is_named and any(sign in text for sign in "=:："):
        yield from _named(text, _ASSIGNED, _is_assigned)
    if is_named and looks_random(text):
        yield from _named(text, _BESIDE, _is_beside)
    if is_named and ('("' in text or "('" in text):
        yield from _named(text, _SET, _is_set)
    if is_named and "--" in text:
        yield from _named(text, _OPTION, _is_option)
    if is_named or any(word in lower for word in _SPOKEN_PASSWORDS):
        yield from _named(text, _SAID, _is_said)
    if any(word in text for word in _UNSPACED_PASSWORDS):
        yield from _named(text, _SAID_UNSPACED, _is_said)


def looks_random(word: str) -> bool:
    """Some run of it changes between digits, capitals and small letters more often than a name does."""
    return any(
        len(re.findall(r"\d+|[A-Z]?[a-z]+|[A-Z]+", run)) >= max(3, len(run) / 4.5)
        or (len(run) >= 20 and not run.isalpha())
        for run in re.findall(r"[A-Za-z0-9]{10,}", word)
    )


def is_mixed(value: str) -> bool:
    """It has letters, and also digits or signs that no word or name has."""
    return bool(re.search(r"[^\W\d_]", value) and re.search(r"\d|[!#$%&*+?@^~]\S", value))


def _named(text: str, pattern: str, is_secret: Callable[[re.Match[str], str], bool]) -> Iterator[Span]:
    compiled, place = re.compile(pattern), 0
    while named := compiled.search(text, place):
        start, value = named.start("quoted" if named["quote"] else "bare"), named["quoted"] or _bare(named)
        name, place = text[max(0, named.start() - 20) : named.start("sign")], named.end("sign")
        if len(value) < 4 or re.match(_STANDS_FOR_ONE, value) or re.search(_NOT_SECRET, name):
            continue
        if is_secret(named, value):
            yield start, (place := start + len(value))


def _bare(named: re.Match[str]) -> str:
    """No space comes before Chinese or Japanese, or before the next field of a URL's query."""
    value = re.split(r"[^\0-\u2fff]|[&;,](?=[\w ]{1,30}=)", named["bare"] or "", maxsplit=1)[0].rstrip(".,;:")
    return value if re.search(r"[(\[{]", value) else value.rstrip(")]}")


def _is_key(value: str) -> bool:
    """A "token" may be a lexer's, and a "key" a dictionary's, so the value must not read as a word."""
    return " " not in value and len(value) >= 8 and (is_mixed(value) or looks_random(value))


def _is_said(named: re.Match[str], value: str) -> bool:
    if named["quote"] == "'" and (named["password"] or "").isupper():
        return True  # SQL
    if " " in value or re.search(r"[(\[]", value) or re.fullmatch(_ALGORITHM, value):
        return False
    if not named["password"]:
        is_any_key = named.string[named.start() : named.start("sign")].lower().startswith("key")
        is_stated = named["sign"] != " " and not (is_any_key and re.fullmatch(r"[\da-f-]+", value))
        return is_stated and len(value) >= 16 and looks_random(value)
    is_quoted = named["quote"] in ("'", '"') and (named["sign"] != " " or named["password"].isupper())
    return is_quoted or (len(value) >= 6 and is_mixed(value)) or _is_beside(named, value)


def _is_beside(named: re.Match[str], value: str) -> bool:
    """Any word may follow a name, so it takes a random one."""
    is_long = len(value) >= (10 if named["password"] else 16)
    return is_long and bool(re.fullmatch(r"[\w+/=-]+", value)) and looks_random(value) and not _is_name(value)


def _is_set(named: re.Match[str], value: str) -> bool:
    return bool(named["quote"]) and (len(named["password"] or "") > 4 or _is_key(value))


def _is_name(value: str) -> bool:
    """Of a variable or a type: words in camel case, or anything that ends as a key's name does."""
    return bool(re.search(r"^[a-z]+(?:[A-Z][a-z]{2,})+$|(?:Key|Token|Auth|Secret|_AUTH|_KEY)[A-Z]?$", value))


def _is_option(named: re.Match[str], value: str) -> bool:
    if not named["password"]:
        return _is_key(value)
    is_given = not value.isupper() and (named["sign"] == "=" or bool(named["quote"]))
    return is_given or is_mixed(value) or looks_random(value)


def _is_assigned(named: re.Match[str], value: str) -> bool:
    name = named.string[named.start() : named.start("sign")]
    # A shell's variable holds text, where a program's may name another variable.
    is_shell = named["sign"] == "=" and name[0].isupper() and not re.search(r"\((?:.*\)|$)", value)
    if named["whose"]:
        is_random = looks_random(value) or (bool(named["password"]) and is_mixed(value) and len(value) >= 8)
        is_text = is_shell or bool(named["quote"]) or not re.search(r"[.(\[]", value)
        return is_random and is_text and " " not in value and not re.search(_ABOUT_ONE, name)
    if _is_setting(named, value):
        return True
    if not is_shell and re.fullmatch(_NAME_OF_A_FIELD, value):
        return False
    if named["bare"] and not is_shell and re.fullmatch(_EXPRESSION, value):
        if not re.fullmatch(r"\w+", value) or (_is_name(value) and not named["password"]):
            return False
        if not (is_mixed(value) or looks_random(value)):
            # A plain word is a password in a settings file, where nothing follows it on the line.
            is_word = len(value) >= 6 and value.isalpha() and value.islower()
            return (
                len(named["password"] or "") > 4
                and _ends_the_line(named, value)
                and is_word
                and named["sign"] in (": ", "=")
            )
    if not named["password"]:
        return _is_key(value) or (is_shell and name.startswith("SECRET") and len(value) >= 8)
    if len(named["password"]) <= 4:
        return len(value) >= 6 and (is_mixed(value) or (is_shell and value.isalpha()))
    is_sentence = value[0].isupper() and not value[-1].isdigit()
    return not (" " in value and (value != value.strip() or is_sentence or "pass" in value.lower()))


def _is_setting(named: re.Match[str], value: str) -> bool:
    """A line that no program has, such as `DB_PASSWORD: Swordfish` or `spring.password=Swordfish`."""
    if len(named["password"] or "") <= 4 or not _ends_the_line(named, value) or re.search(r"[(\[]", value):
        return False
    opening = named.string[max(0, named.start() - 100) : named.end("sign")].rpartition("\n")[2]
    is_type = re.search(r"(?i)str(?:ing)?$|pass(?:word|wd)|^optional", value)
    return not is_type and bool(re.fullmatch(r"[ -]*[A-Z\d_]+: |[a-z][a-z\d.-]*=", opening))


def _ends_the_line(named: re.Match[str], value: str) -> bool:
    rest = named.string[named.end() : named.end() + 40]
    return value == named["bare"] and bool(re.match(r"[ \t]*(?:[#\r\n]|\Z)", rest))
