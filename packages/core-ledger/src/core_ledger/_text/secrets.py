"""Finding and masking keys, passwords and private text. Nothing here calls a service.

Kingfisher's rules know some 480 kinds of key by their shapes. A password has no shape, so the rules here
know one by where it stands: in a URL, an assignment, a header, a command or a sentence.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

MASK = "[secret]"
PRIVATE = "[private]"

_Span = tuple[int, int]

_PRIVATE_TAG = re.compile(r"<(/?)private\s*>", re.IGNORECASE)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    # Lines may be escaped, indented or quoted, and a paste may be cut short.
    r"""(?:(?:\\+[rn]|[\s"',>#+-])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info|Version|Comment):.{0,80}))++"""
    r"(?:.{0,40}\s*+.{0,20}\s*+-----END [A-Z0-9 ]{0,40}-----)?"
)
_AWS_KEY = re.compile(r"(?:AKIA|ASIA)(?<![A-Za-z0-9]....)[A-Z0-9]{16}(?![A-Za-z0-9])")
_WORD = re.compile(r"[A-Za-z0-9][\w.+/=-]{14,}[\w=-]", re.ASCII)
_RUN = re.compile(r"[A-Za-z0-9]{10,}")
_CALLS_ITSELF_A_KEY = re.compile(
    r"(?<![A-Za-z0-9])(?:(?:[sr]k|pat|whsec|gh[pousr]|github_pat|glpat|xox[a-z]|hf|GOCSPX)[_-][\w-]{20,}"
    r"|AIza[\w-]{30,}|\d{8,10}:AA[\w-]{33}|eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]+)",
    re.ASCII,
)

_PASSWORD = r"pass(?:word|wd|phrase)|(?<![a-z])pass|(?<=[_-])pwd?|(?<=;)pwd"
_KEY = (
    r"secret|token|credentials?|(?<![a-z])auth|secret_key_base|(?-i:(?<=[A-Z]_)KEY)"
    r"|(?:api|access|account|app|auth|client|encryption|license|master|private|secret|signing)[ _-]?key"
)
_VALUE = (
    r"""(?:[bru]?(?P<quote>\\?["'`])(?P<quoted>[^\n]{0,2000}?)(?P=quote)"""
    r"""|(?P<bare>[^\s"'`\\=\u3000-\uffff][^\s"'`\\\u3000-\uffff]{0,2000}))"""
)
_ASSIGNED = (
    rf"(?:(?P<password>{_PASSWORD})|{_KEY})(?:_(?:prod|production|dev|staging|test|live|\d+))?"
    rf"""(?:\\?["'`]\]?|\*\*)?(?P<sign>[ \t]*(?:: ?(?:str|string) =|:=|=>|[=:：])(?:\*\*)?[ \t]*){_VALUE}"""
)
_OPTION = rf"--(?:[a-z]+-){{0,3}}(?:(?P<password>{_PASSWORD})|{_KEY})(?P<sign>[ =]){_VALUE}"
_SAID = (
    rf"\b(?:(?P<password>password|passphrase|passwort|contraseña|senha|mot de passe|пароль|identified by)"
    rf"|{_KEY})(?: (?:for|of|on|to)(?: [\w.-]{{1,30}}){{1,4}}?)?"
    rf"(?P<sign>(?: (?:is|was|to|ist|es|est|é))?(?: now)?:? ){_VALUE}"
)
_SAID_WITHOUT_SPACES = (
    rf"(?P<password>パスワード|密码|密碼|비밀번호)(?P<sign>[はを是为為는:： ]{{1,3}}){_VALUE}"
)
_IN_PLACE = (
    r"://[^\s:/@]{0,200}:(?P<value>[^\s/]{1,300}|(?!\d+/)[^\s@]{1,100})@[\w\[${]",
    r"://(?P<value>[\w-]{20,300})@\w",
    r"\b(?:curl|wget)\b[^\n]{0,300}? (?:-u ?|--user[ =])['\"]?[^\s:]{1,100}:(?P<value>[^\s'\"]{1,300})",
    r"\b(?:mysql|mariadb)\w{0,9}\b[^\n|;&]{0,200}? -p['\"]?(?P<value>[^\s'\"`]{3,300})",
    r"\b(?:sshpass|docker login|mongosh)\b[^\n|;&]{0,200}? -p ['\"]?(?P<value>[^\s'\"`]{3,300})",
    r"\bredis-cli\b[^\n|;&]{0,200}? -a ['\"]?(?P<value>[^\s'\"`]{3,300})",
    r"\b(?:Bearer|Authorization['\"]?: ['\"]?(?:Basic|[Tt]oken|bearer)) (?=\S{0,99}[\d=])"
    r"(?P<value>[\w.+/=~!-]{8,})",
    r"<[Pp]assword>(?P<value>[^<\n]{1,300})</",
)
_STANDS_FOR_ONE = re.compile(
    r"\$[{(]|\$[A-Za-z_]+\d?$|\$\d$|\$env:|[{<\[(].*[}>\])]$|[{<]|%[s(]|%\w+%$|[*.…•x-]+$|.*\.\.\.$"
    r"|[/~]\w*/|\./|\w+://"
    r"|(?:your|my)[_ -]|.*[_-]here$|(?:\w*[_-])?(?:pass(?:word|wd)?|pwd?|secret|token|key)$"
    r"|(?:none|null|nil|true|false|yes|no|undefined|required|optional|str|string|text|bytes|redacted)$",
    re.IGNORECASE,
)
_CODE = re.compile(r"[*&!@-]{0,2}[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)[A-Za-z_]\w*)*(?:[(\[<].*)?")
_PIECE = re.compile(r"""[^\s"'`\\\u3000-\uffff]{8,300}""")


class Masker:
    """Masks the texts of one conversation. A password that it has found once is masked wherever it recurs."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self.known = set(known)
        """Hashes of the secrets found so far."""

    def mask(self, text: str) -> str:
        text = without_private(text)
        spans = [*_by_place(text), *_by_shape(text)]
        self.known.update(_hashed(text[a:b]) for a, b in spans if b - a <= 300 and _is_mixed(text[a:b]))
        return _replaced(text, [*spans, *self._recurring(text)], MASK)

    def _recurring(self, text: str) -> Iterator[_Span]:
        for piece in _PIECE.finditer(text) if self.known else ():
            whole = piece[0]
            for part in {whole, whole.rstrip(".,;:)"), whole.strip(".,;:!?()*"), whole.partition("=")[2]}:
                if _hashed(part) in self.known:
                    start = piece.start() + whole.find(part)
                    yield start, start + len(part)


def mask_secrets(text: str) -> str:
    return Masker().mask(text)


def without_private(text: str) -> str:
    """A tag that is never closed hides all that follows, unless it is quoted as code."""
    spans, opened = [], list[int]()
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            if not text[tag.start() - 1 : tag.start()] == text[tag.end() : tag.end() + 1] == "`":
                opened.append(tag.start())
        elif opened:
            spans.append((opened.pop(), tag.end()))
    return _replaced(text, [*spans, *((start, len(text)) for start in opened)], PRIVATE)


def _replaced(text: str, spans: list[_Span], mark: str) -> str:
    parts, reached = [], 0
    for start, end in sorted(spans):
        if start > reached or not parts:
            parts += [text[reached:start], mark]
        reached = max(reached, end)
    return "".join([*parts, text[reached:]])


def _hashed(secret: str) -> str:
    return hashlib.blake2b(secret.encode(errors="replace"), digest_size=8).hexdigest()


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner

    return Scanner(base64=False)


def prepare() -> None:
    """Compile the rules, which takes seconds the first time and is then kept in the user's cache folder."""
    _scanner()


def _by_shape(text: str) -> Iterator[_Span]:
    yield from (found.span() for shape in (_PRIVATE_KEY, _AWS_KEY) for found in shape.finditer(text))
    words = {word for word in _WORD.findall(text) if _looks_random(word)}
    if not words:
        return  # Most texts end here, and never load the rules.
    yield from (found.span() for found in _CALLS_ITSELF_A_KEY.finditer(text) if _looks_random(found[0]))
    # Many rules want a space or a quote after the key, and a sentence may put anything there.
    scanned = "\n\n".join([text, *sorted(words), ""]).encode(errors="replace")
    for secret in {each.secret for each in _scanner().scan(scanned) if each.visible}:
        if len(secret) >= 12 and MASK not in secret:
            yield from (found.span() for found in re.finditer(re.escape(secret), text))


def _looks_random(word: str) -> bool:
    """Some run of it changes between digits, capitals and small letters more often than names do."""
    return any(
        len(re.findall(r"\d+|[A-Z]?[a-z]+|[A-Z]+", run)) >= max(3, len(run) / 4.5)
        or (len(run) >= 20 and not run.isalpha())
        for run in _RUN.findall(word)
    )


def _is_mixed(value: str) -> bool:
    """It has letters, and also digits or signs that no word or name has."""
    return bool(re.search(r"[^\W\d_]", value) and re.search(r"\d|[!#$%&*+?@^~]\S", value))


def _by_place(text: str) -> Iterator[_Span]:
    for pattern in _IN_PLACE:
        for found in re.finditer(pattern, text):
            if not _STANDS_FOR_ONE.match(found["value"]) and (":" in found[0][1:] or _is_mixed(found[0])):
                yield found.span("value")
    for pattern in (_ASSIGNED, _OPTION, _SAID, _SAID_WITHOUT_SPACES):
        compiled, place = re.compile(pattern, re.IGNORECASE), 0
        while named := compiled.search(text, place):
            start, value = _value(named)
            if value and not _STANDS_FOR_ONE.match(value) and _is_secret(named, value, pattern):
                yield start, start + len(value)
            place = named.end("sign")


def _value(named: re.Match[str]) -> tuple[int, str]:
    if named["quote"]:
        return named.start("quoted"), named["quoted"]
    # In a URL's query or a connection string, the next field follows with no space.
    value = re.split(r"[&;,](?=[\w ]{1,30}=)", named["bare"])[0].rstrip(".,;:")
    return named.start("bare"), value if re.search(r"[(\[{]", value) else value.rstrip(")]}")


def _is_secret(named: re.Match[str], value: str, pattern: str) -> bool:
    text, is_password = named.string, bool(named["password"])
    if pattern in (_SAID, _SAID_WITHOUT_SPACES):
        if not is_password:
            return named["sign"] != " " and " " not in value and len(value) >= 20 and _looks_random(value)
        if named["quote"] in ("'", '"') and " " not in value and named["sign"] != " ":
            return len(value) >= 4
        is_name = re.fullmatch(
            r"(?i)(sha|md|argon|pbkdf|base|utf|aes|scram)[a-z-]*\d+\w{0,2}|.*[(\[].*", value
        )
        return len(value) >= 6 and " " not in value and _is_mixed(value) and not is_name
    name = re.split(r"[^\w-]", text[max(0, named.start() - 40) : named.start()])[-1]
    if re.search(r"(?i)(public|publishable|cache|sort|partition|primary|idempotency|page|next)[_-]?$", name):
        return False
    # A shell's variable or option holds text, where a program's may name another variable.
    is_shell = pattern == _OPTION or (named["sign"] == "=" and text[named.start()].isupper())
    if named["bare"] and (not is_shell or "(" in value) and _CODE.fullmatch(value):
        if not re.fullmatch(r"\w+", value):
            return False
        if not re.search(r"\d", value) and not _looks_random(value):
            ends_the_line = text[named.end() : named.end() + 1] in ("", "\n", "\r") and value == named["bare"]
            is_word = value.isalpha() and value.islower() and len(value) >= 6
            return is_password and ends_the_line and is_word and named["sign"] in (": ", "=")
    if not is_password:
        is_plain = is_shell and "secret" in named[0][:6].lower() and pattern != _OPTION
        return " " not in value and len(value) >= 8 and (is_plain or _is_mixed(value) or _looks_random(value))
    if (pattern == _OPTION and named["sign"] == " " and named["bare"]) or len(named["password"]) <= 4:
        return len(value) >= 6 and (_is_mixed(value) or (is_shell and pattern != _OPTION and value.isalpha()))
    is_label = " " in value and (value != value.strip() or value[0].isupper() or "pass" in value.lower())
    return len(value) >= 4 and not is_label
