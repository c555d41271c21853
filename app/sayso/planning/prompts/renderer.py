"""A value as a model may see it."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from sayso.core.personal.fragments import Fragments
from sayso.language.values import Origin, Value, kind_of, literal_of, parts_of
from sayso.privacy.vault import Vault

_QUOTED = re.compile(r"""('[^'\n]*'|"[^"\n]*")""")


@dataclass(frozen=True)
class PromptRenderer:
    """Personal data is always masked. Untrusted text is only a type, unless this is a reader's."""

    vault: Vault
    sees_untrusted: bool = False
    most_items: int = 12
    most_characters: int = 400
    most_in_all: int = 6000
    own_plans: str = ""
    """What the planner has written. It saw no personal value, so its literals are left alone."""

    def show(self, value: Value) -> str:
        return _cut(self._show(value), self.most_in_all)

    def words(self, value: Value) -> str:
        """An instruction, without the quotes."""
        shown = self.show(value)
        return shown[1:-1] if shown.startswith('"') and shown.endswith('"') else shown

    def message(self, text: str) -> str:
        """A diagnostic, which may quote a literal."""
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
            pairs = islice(value.data.items(), 4 * self.most_items)
            shown = [f"{self._show(key)}: {self._show(item)}" for key, item in pairs]
            return f"{{{_listed(shown, len(value.data))}}}"
        if value.depth:
            items = parts_of(value.data)
            shown = [self._show(item) for item in islice(items, self.most_items)]
            return f"[{_listed(shown, len(items))}]"
        if value.origin.untrusted and not self.sees_untrusted:
            return f"<untrusted {kind_of(value)}>"
        if isinstance(value.data, str) and value.origin == Origin() and self._is_own(value.data):
            return self._quoted(value.data)
        if value.origin.personal and value.data is not None:
            masked = self._remnants.masked(value)
            return f"<personal {kind_of(value)}>" if masked is None else self._quoted(masked)
        if isinstance(value.data, str):
            return self._quoted(self.vault.mask(value.data))
        text = literal_of(value)
        return text if isinstance(value.data, bool | None) else str(self.vault.mask(text))

    @cached_property
    def _remnants(self) -> Fragments:
        return Fragments(self.vault)

    def _quoted(self, text: str) -> str:
        return json.dumps(_cut(text, self.most_characters), ensure_ascii=False)


def renderer_for_reader(vault: Vault) -> PromptRenderer:
    return PromptRenderer(vault, True, most_items=200, most_characters=40_000, most_in_all=60_000)


def _listed(shown: list[str], count: int) -> str:
    return ", ".join([*shown, *([f"... {count - len(shown)} more"] if count > len(shown) else [])])


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}... ({len(text) - most} more characters)"
