"""Finds Chinese, Japanese and Korean names, which have no capitals or spaces to mark them."""

import re
from collections.abc import Iterator

from sayso.privacy.detection.names.lexicon import FAMILY, GIVEN, lexicon
from sayso.privacy.detection.spans import Span

_HAN = "\u3005\u4e00-\u9fff"
_HANGUL = "\uac00-\ud7af"
LETTERS = re.compile(f"[{_HAN}{_HANGUL}]")
_INTRODUCED = re.compile(
    rf"""(?:我叫|名字[是叫]|姓名[是为:]|收件人[是为:]|联系人[是为:]) \ ? ([{_HAN}]{{2,3}})
      | (?:名前|氏名)[は:] \ ? ([{_HAN}]{{1,4}}(?:\ ?[{_HAN}]{{1,3}})?|[\u30a1-\u30fc]{{2,16}})
      | ([{_HAN}]{{2,6}})と申します
      | 이름은\ ([{_HANGUL}]{{2,3}})""",
    re.VERBOSE,
)
_ADDRESSED = re.compile(rf"([{_HAN}{_HANGUL}]{{1,5}}) ?(?:さん|様|さま|先生|女士|小姐|님|씨)")
_WHOLE = re.compile(f"[{_HAN}{_HANGUL}]{{1,3}} ?[{_HAN}{_HANGUL}]{{1,3}}")


def find_unspaced_names(text: str) -> Iterator[Span]:
    for found in _INTRODUCED.finditer(text):
        yield Span(*found.span(found.lastindex or 0), "PERSON")
    for found in _ADDRESSED.finditer(text):
        start, end = found.span(1)
        # No space separates the name from earlier words, so start at the first family name.
        for at in range(start, end):
            if any(_is(FAMILY, text[at:stop]) for stop in range(max(at + 1, end - 2), end + 1)):
                yield Span(at, found.end() if end - at == 1 else end, "PERSON")
                break


def is_listed_name(value: str) -> bool:
    """Whether the value is a listed family name followed by a listed given name."""
    return bool(_WHOLE.fullmatch(value)) and any(
        _is(FAMILY, value[:cut]) and _is(GIVEN, value[cut:].strip()) for cut in (1, 2, 3)
    )


def _is(bit: int, word: str) -> bool:
    return bool(lexicon().get(word, 0) & bit)
