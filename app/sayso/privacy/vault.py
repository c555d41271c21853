"""The vault holds a run's personal values, masks them with placeholders, and restores them."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

from sayso.contracts.contract import Frozen
from sayso.privacy.detection.cue_words import word_set
from sayso.privacy.detection.spans import BLOCKING, BUILT_IN
from sayso.privacy.value_index import ValueIndex

CARD = "CREDIT_CARD"
"""Cards are destroyed on arrival. Their secret holds only a sequence number and a keyed hash."""
DECLARED = "PERSONAL"
"""The type of a value that only a contract knows to be personal."""
PERSON = "PERSON"
LITERAL = "LITERAL"
"""The type of text that looks like a placeholder, where that must be kept from being restored."""
TYPES = BUILT_IN | {DECLARED}
PLACEHOLDER = re.compile(r"<([A-Z][A-Z0-9_]{0,63})_\d{1,7}>")
_MASKED = re.compile(rf"{PLACEHOLDER.pattern}|<{DECLARED}>")
_UNFINISHED = re.compile(r"<[A-Z_0-9]{0,72}\Z")
_LARGE_VAULT_SIZE = 500
_INDEX_BATCH_SIZE = 500
"""The index is built in batches, so that its thread never holds the lock for long."""
_NAMES_THAT_ARE_WORDS = word_set("""
    amber april art august baker bell bill black brown chase cook crystal daisy dawn day drew faith
    frank gene grace grant gray green grey hall hazel hill holly hope hunter iris ivy jack jade jean
    joy june king lane lily long love mark max may miles nick olive page park pat pearl penny price
    ray reed rice rich rob robin rose ruby sandy short small stone sue summer van violet white will
    wood young""")
"""In lower case, these count as ordinary words and are not masked."""


class Reach(IntEnum):
    """Who must not see a value. Each level includes the lower ones."""

    VIEWERS = 0
    """Everyone who views the run, except its requester."""
    MODELS = 1
    TOOLS = 2
    """Also tool arguments that do not accept personal data, if the value's type is blocking."""


class Secret(Frozen):
    type: str
    value: str
    reach: int = Reach.TOOLS.value

    def reaching(self, reach: Reach) -> "Secret":
        return Secret(type=self.type, value=self.value, reach=reach.value)

    @property
    def blocks(self) -> bool:
        return self.reach == Reach.TOOLS and (self.type in BLOCKING or self.type == DECLARED)


class ValueMatch(NamedTuple):
    start: int
    end: int
    secret: Secret
    placeholder: str


class _SecretLog:
    """An append-only list of secrets that vaults share. Each vault is a prefix of it.

    A value that comes back with a greater reach is appended again, and keeps its placeholder.
    """

    def __init__(self) -> None:
        self.secrets: list[Secret] = []
        self.placeholders: list[str] = []
        self.by_value: dict[str, list[int]] = {}
        self.by_placeholder: dict[str, int] = {}
        self.counts = Counter[str]()
        self.lock = threading.Lock()
        self._index, self._indexed = ValueIndex(), 0

    def add(self, secret: Secret) -> None:
        earlier = self.by_value.setdefault(secret.value, [])
        if earlier and _strength(secret) <= _strength(self.secrets[earlier[-1]]):
            return
        if earlier or secret.type == CARD:
            placeholder = self.placeholders[earlier[0]] if earlier else ""
        else:
            self.counts[secret.type] += 1
            placeholder = f"<{secret.type}_{self.counts[secret.type]}>"
            self.by_placeholder[placeholder] = len(self.secrets)
        self.placeholders.append(placeholder)
        self.secrets.append(secret)
        earlier.append(len(self.secrets) - 1)

    def index(self, size: int) -> ValueIndex:
        """The index of at least `size` secrets. It is lazy, since most folds mask nothing."""
        while self._indexed < size:
            with self.lock:
                for number in range(self._indexed, min(size, self._indexed + _INDEX_BATCH_SIZE)):
                    if self.secrets[number].type != CARD:
                        self._index.add(self.secrets[number].value, number)
                    self._indexed = number + 1
        return self._index


def _strength(secret: Secret) -> tuple[int, bool, bool]:
    return secret.reach, secret.blocks, secret.blocks and secret.type != DECLARED


class Vault:
    """Immutable. Placeholders are numbered in the order in which their values first appeared."""

    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        self._log = _SecretLog()
        for secret in secrets:
            self._log.add(secret)
        self._size = len(self._log.secrets)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vault) and self.secrets == other.secrets

    def __len__(self) -> int:
        return self._size

    def __deepcopy__(self, _: object) -> "Vault":
        return self

    @cached_property
    def secrets(self) -> tuple[Secret, ...]:
        return tuple(self._log.secrets[: self._size])

    @property
    def is_large(self) -> bool:
        """Whether work on this vault should go to a thread, so that other runs are not held up."""
        return self._size > _LARGE_VAULT_SIZE

    def plus(self, secrets: Sequence[Secret]) -> "Vault":
        """A vault with these secrets too. Only a second `plus` on one vault copies the old ones."""
        if not secrets:
            return self
        log, grown = self._log, Vault()
        with log.lock:
            if self._size and self._size == len(log.secrets):
                for secret in secrets:
                    log.add(secret)
                grown._log, grown._size = log, len(log.secrets)
                return grown
        return Vault((*self.secrets, *secrets))

    def indexed(self) -> "Vault":
        """Build the search index now, for example in a thread, instead of at the first search."""
        self._log.index(self._size)
        return self

    def mask(
        self,
        data: Any,
        reach: Reach = Reach.MODELS,
        others: "Vault | None" = None,
        name: "Namer | None" = None,
    ) -> Any:
        """Replace every value of at least that reach in JSON data with its placeholder.

        The values in `others` have no placeholder in this vault, and become `<PERSONAL>`.
        With `name`, that function gives the placeholders, also for text that looks like one.
        """
        return _Masker(self, reach, others, name).mask(data) if self or others or name else data

    def placeholder(self, value: str, reach: Reach = Reach.MODELS) -> str | None:
        secret = self.get(value)
        if secret is None or secret.reach < reach:
            return None
        return self._log.placeholders[self._log.by_value[value][0]] or None

    def get(self, value: str) -> Secret | None:
        """The secret with exactly this value, at its greatest reach."""
        for number in reversed(self._log.by_value.get(value, ())):
            if number < self._size:
                return self._log.secrets[number]
        return None

    def matches(self, text: str, reach: Reach = Reach.MODELS) -> Iterator[ValueMatch]:
        """Every occurrence of a value in the text, including overlapping ones."""
        log = self._log
        for start, end, numbers in log.index(self._size).find(text):
            spelling = text[start:end]
            visible = [n for n in numbers if n < self._size and log.secrets[n].reach >= reach]
            # Among values that differ only in case, the exact spelling comes first.
            for number in sorted(visible, key=lambda n: log.secrets[n].value != spelling):
                secret = log.secrets[number]
                if not (secret.type == PERSON and spelling in _NAMES_THAT_ARE_WORDS):
                    yield ValueMatch(start, end, secret, log.placeholders[number])

    def found_in(self, texts: Iterable[str], reach: Reach = Reach.MODELS) -> list[Secret]:
        """The secrets that masking these texts would replace."""
        found: dict[str, Secret] = {}
        for text in dict.fromkeys(texts):
            whole = self.placeholder(text, reach)
            inside = () if whole else _longest(text, self.matches(text, reach))
            for value in [text] if whole else (each.secret.value for each in inside):
                if secret := self.get(value):
                    found[value] = secret
        return list(found.values())

    def detects(self, text: str) -> bool:
        """Whether the text has a detected, blocking value. Declared ones may be plain words."""
        if not self._size:
            return False
        if (whole := self.get(text)) and whole.blocks and whole.type != DECLARED:
            return True
        found = (each.secret for each in self.matches(text, Reach.TOOLS))
        return any(secret.blocks and secret.type != DECLARED for secret in found)

    def blocks(self, text: str) -> bool:
        """Whether a placeholder in the text stands for a value that blocks an argument."""
        secrets = (self._secret_of(found[0]) for found in PLACEHOLDER.finditer(text))
        return any(secret and secret.blocks for secret in secrets)

    def restore(self, text: str) -> str:
        return PLACEHOLDER.sub(self._value, text)

    def holds(self, placeholder: str) -> bool:
        return self._secret_of(placeholder) is not None

    def unknown(self, text: str) -> list[str]:
        """The placeholders in the text that have no value in this vault."""
        ours = (found[0] for found in PLACEHOLDER.finditer(text) if found[1] in self.types)
        return [name for name in ours if not self.holds(name)]

    @cached_property
    def types(self) -> frozenset[str]:
        """The types that a placeholder can have. Any other name in angle brackets is text."""
        return TYPES.union(name for name in list(self._log.counts) if self.holds(f"<{name}_1>"))

    def _secret_of(self, placeholder: str) -> Secret | None:
        number = self._log.by_placeholder.get(placeholder, self._size)
        return self.get(self._log.secrets[number].value) if number < self._size else None

    def _value(self, placeholder: re.Match[str]) -> str:
        return secret.value if (secret := self._secret_of(placeholder[0])) else placeholder[0]


def _longest(text: str, matches: Iterable[ValueMatch]) -> Iterator[ValueMatch]:
    """The leftmost longest matches. Placeholders are skipped, so masking is idempotent."""
    ordered = sorted(matches, key=lambda each: (each.start, -each.end))
    masked = set[int]()
    if ordered and "<" in text:
        masked = {at for found in _MASKED.finditer(text) for at in range(*found.span())[1:]}
    done = 0
    for match in ordered:
        if match.end > done and match.start not in masked:
            yield match._replace(start=max(match.start, done))
            done = match.end


Namer = Callable[[str, Secret], str]
"""Gives the placeholder for one spelling of a value."""


class _Masker:
    def __init__(
        self, vault: Vault, reach: Reach, others: Vault | None, name: Namer | None
    ) -> None:
        self._vault, self._reach, self._others, self._name = vault, reach, others, name
        self._keys: dict[str, str] = {}

    def mask(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {self._key(key): self.mask(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return [self.mask(item) for item in data]
        if isinstance(data, str):
            whole = self._whole(data)
            return self._replaced(data, self._matches(data)) if whole is None else whole
        return data if isinstance(data, bool | None) else self._whole(str(data)) or data

    def _whole(self, text: str) -> str | None:
        if placeholder := self._vault.placeholder(text, self._reach):
            secret = self._vault.get(text)
            return self._name(text, secret) if self._name and secret else placeholder
        is_known = self._others and self._others.placeholder(text, self._reach)
        return f"<{DECLARED}>" if is_known else None

    def _matches(self, text: str) -> Iterator[ValueMatch]:
        yield from self._vault.matches(text, self._reach)
        for match in self._others.matches(text, self._reach) if self._others else ():
            yield match._replace(placeholder=f"<{DECLARED}>")
        for found in _MASKED.finditer(text) if self._name else ():
            if found[1] is None or found[1] in self._vault.types or found[1] == LITERAL:
                yield ValueMatch(*found.span(), Secret(type=LITERAL, value=found[0]), found[0])

    def _key(self, key: Any) -> Any:
        """Mask a key. A field name that merely contains a declared value is kept."""
        if isinstance(key, str) and key not in self._keys:
            found = self._matches(key)
            if key.isidentifier():
                found = (each for each in found if each.secret.type != DECLARED)
            self._keys[key] = self._replaced(key, found)
        return self._keys.get(key, key)

    def _replaced(self, text: str, matches: Iterable[ValueMatch]) -> str:
        pieces, done = list[str](), 0
        for start, end, secret, placeholder in _longest(text, matches):
            pieces += (
                text[done:start],
                self._name(text[start:end], secret) if self._name else placeholder,
            )
            done = end
        return "".join([*pieces, text[done:]])


class Restorer:
    """Restores placeholders in streamed text, where a piece may end inside a placeholder."""

    def __init__(self, vault: Vault) -> None:
        self._vault, self._pending = vault, ""

    def feed(self, piece: str) -> str:
        text = self._pending + piece
        cut = unfinished.start() if (unfinished := _UNFINISHED.search(text)) else len(text)
        self._pending = text[cut:]
        return self._vault.restore(text[:cut])

    def rest(self) -> str:
        return self._pending
