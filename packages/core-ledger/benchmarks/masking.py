"""Both error rates of masking: secrets left, on made-up keys, and ordinary text changed."""

import argparse
import random
import sysconfig
from collections import Counter
from pathlib import Path

import made_up_keys

from core_ledger._text.secrets import mask_secrets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--code", type=Path, default=Path(sysconfig.get_path("stdlib")))
    parser.add_argument("--files", default="*.py", help="which files of --code to read")
    parser.add_argument("--show", action="store_true", help="print each mistake")
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    print(f"seed {arguments.seed}")

    cases = [case for _ in range(arguments.rounds) for case in made_up_keys.secrets_in_texts(rng)]
    left = Counter(kind for kind, secret, text in cases if made_up_keys.is_left(secret, mask_secrets(text)))
    print(f"secrets left: {left.total()} of {len(cases)}", dict(left))

    texts = [text for _ in range(10 * arguments.rounds) for text in made_up_keys.lookalikes(rng)]
    changed = [text for text in texts if mask_secrets(text) != text]
    print(f"hashes and ids changed: {len(changed)} of {len(texts)}")

    lines, wrong = 0, list[str]()
    for path in sorted(arguments.code.rglob(arguments.files)):
        if {"test", "tests", "site-packages"}.isdisjoint(path.relative_to(arguments.code).parts):
            code = path.read_text(errors="replace")
            lines += code.count("\n")
            wrong += set(code.splitlines()) - set(mask_secrets(code).splitlines())
    print(f"lines of ordinary code changed: {len(wrong)} of {lines}")
    if arguments.show:
        print(*(line.strip()[:150] for line in changed[:20] + wrong), sep="\n")


if __name__ == "__main__":
    main()
