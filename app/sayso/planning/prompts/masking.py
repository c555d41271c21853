"""Masks a prompt: personal data becomes placeholders, and untrusted text becomes its type."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from sayso.core.personal.fragments import FragmentFinder
from sayso.language.values import Origin, Value, kind_of, literal_of, parts_of
from sayso.privacy.vault import Vault

Section = tuple[str, str | None]
_QUOTED = re.compile(r"""('[^'\n]*'|"[^"\n]*")""")


class Masked(str):
    """A section that is already masked. Masking it again would hide the planner's own literals."""


@dataclass(frozen=True)
class PromptRenderer:
    """Renders values for a prompt. Personal data is always masked, even for the reader."""

    vault: Vault
    sees_untrusted: bool = False
    max_items: int = 12
    max_text_length: int = 400
    max_length: int = 6000
    own_plans: str = ""
    """The planner's earlier plans. It saw no personal value, so their literals are not masked."""

    @classmethod
    def for_reader(cls, vault: Vault) -> "PromptRenderer":
        return cls(vault, True, max_items=200, max_text_length=40_000, max_length=60_000)

    def show(self, value: Value) -> str:
        return _truncate(self._show(value), self.max_length)

    def instruction(self, value: Value) -> str:
        """Render an instruction, without the quotes around it."""
        shown = self.show(value)
        return shown[1:-1] if shown.startswith('"') and shown.endswith('"') else shown

    def message(self, text: str) -> str:
        """Mask a diagnostic, except for the literals quoted from the planner's own plans."""
        pieces, rest = list[str](), ""
        for piece in _QUOTED.split(text):
            if _QUOTED.fullmatch(piece) and self._is_own(piece[1:-1]):
                pieces, rest = [*pieces, self.vault.mask(rest), piece], ""
            else:
                rest += piece
        return "".join([*pieces, self.vault.mask(rest)])

    def _is_own(self, text: str) -> bool:
        return f'"{text}"' in self.own_plans or f"'{text}'" in self.own_plans

    def _show(self, value: Value) -> str:
        if isinstance(value.data, dict):
            pairs = islice(value.data.items(), 4 * self.max_items)
            shown = [f"{self._show(key)}: {self._show(item)}" for key, item in pairs]
            return f"{{{_listed(shown, len(value.data))}}}"
        if value.depth:
            items = parts_of(value.data)
            shown = [self._show(item) for item in islice(items, self.max_items)]
            return f"[{_listed(shown, len(items))}]"
        if value.origin.untrusted and not self.sees_untrusted:
            return f"<untrusted {kind_of(value)}>"
        if isinstance(value.data, str) and value.origin == Origin() and self._is_own(value.data):
            return self._quoted(value.data)
        if value.origin.personal and value.data is not None:
            masked = self._fragments.masked(value)
            return f"<personal {kind_of(value)}>" if masked is None else self._quoted(masked)
        if isinstance(value.data, str):
            return self._quoted(self.vault.mask(value.data))
        text = literal_of(value)
        return text if isinstance(value.data, bool | None) else str(self.vault.mask(text))

    @cached_property
    def _fragments(self) -> FragmentFinder:
        return FragmentFinder(self.vault)

    def _quoted(self, text: str) -> str:
        return json.dumps(_truncate(text, self.max_text_length), ensure_ascii=False)


def mask_sections(sections: Iterable[Section], vault: Vault) -> str:
    """Join the sections of a prompt under their titles, masking each that is not masked yet."""
    return "\n\n".join(
        f"## {title}\n{text if isinstance(text, Masked) else vault.mask(text)}"
        for title, text in sections
        if text
    )


def _listed(shown: list[str], count: int) -> str:
    return ", ".join([*shown, *([f"... {count - len(shown)} more"] if count > len(shown) else [])])


def _truncate(text: str, limit: int) -> str:
    return (
        text if len(text) <= limit else f"{text[:limit]}... ({len(text) - limit} more characters)"
    )
