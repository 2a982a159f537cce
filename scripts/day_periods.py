"""Write the table of the parts of the day in WhatsApp's 12-hour clocks. It needs `pip install babel`."""

import json
from collections import defaultdict
from contextlib import suppress
from datetime import time
from pathlib import Path

from babel import Locale, localedata
from babel.core import get_cldr_version
from babel.dates import format_time

from core_ledger.importing.readers import _stamps

# The languages of WhatsApp's apps. Where two spell different hours alike, the earlier one wins.
LANGUAGES = """en es pt de fr it zh ja ko ar hi ru tr id nl af sq am az bn bg ca hr cs da et fil fi el
gu ha he hu ga kn kk lo lv lt mk ms ml mr nb om fa pl pa ro sr sk sl sw sv ta te th uk ur uz vi"""
# Spellings of earlier versions of CLDR, which older exports have.
EARLIER = {"vorm": 0, "nachm": 12, "дп": 0, "пп": 12}


def windows(language: str) -> dict[str, int]:
    """For each marker, the first of twelve hours that hold its own: half a day, or those around it."""
    hours = defaultdict(set)
    for name in localedata.locale_identifiers():
        if name.partition("_")[0] == language:
            locale = Locale.parse(name)
            for hour in range(24):
                for field in ("a", "aaaa", "B", "BBBB"):
                    with suppress(ValueError):  # the locale has no such word
                        hours[_stamps.period_key(format_time(time(hour, 30), field, locale=locale))].add(hour)

    def best(own: set[int]) -> int:
        if max(own) < 12 or min(own) >= 12:
            return min(own) // 12 * 12
        return min(range(24), key=lambda start: sum(((hour - start) % 24 - 5.5) ** 2 for hour in own))

    return {marker: best(own) for marker, own in hours.items() if marker}


def main() -> None:
    table = dict(EARLIER)
    for language in LANGUAGES.split():
        table = windows(language) | table
    starts = {
        start: " ".join(sorted(marker for marker in table if table[marker] == start))
        for start in sorted(set(table.values()))
    }
    content = {"source": f"Unicode CLDR {get_cldr_version()}, by scripts/day_periods.py", "starts": starts}
    path = Path(_stamps.__file__).with_name("day_periods.json")
    path.write_text(json.dumps(content, ensure_ascii=False, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
