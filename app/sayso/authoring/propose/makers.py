"""Finds the writes that make the record which a path or an argument names."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile

from sayso.authoring.conventions.operation import VARIABLE, Shape, ToolProfile, subject_of
from sayso.authoring.conventions.vocabulary import CREATING, singular
from sayso.authoring.propose.hazards import PEOPLE
from sayso.authoring.propose.values import KEYS, last_word
from sayso.planning.prompts.type_signatures import words

MAX_MAKERS = 4
"""How many are tried for one record."""
_CREATED = 201


def named_by(parameter: str) -> str:
    """What a parameter is the key of: `order` for `order_id` or `{order}`, and nothing for `id`."""
    said = [singular(word) for word in words(parameter)]
    if said[-1:] == ["username"]:
        return "user"
    return next((word for word in reversed(said) if word not in KEYS), "")


class Makers:
    """For one agent's operations."""

    def __init__(self, operations: Sequence[ToolProfile]) -> None:
        self._at: dict[Shape, list[ToolProfile]] = defaultdict(list)
        self._places = {place for each in operations for place in each.variables.values()}
        for each in operations:
            self._at[each.shape].append(each)
        writes = [each for each in operations if each.tool.is_write]
        self._all = dict.fromkeys(each for each in writes if self._creates(each))
        self._subjects = {each.subject for each in self._all}
        self._all |= dict.fromkeys(each for each in writes if self._stores(each))
        # /people/{person_id} says what one of them is called, however irregular the plural.
        called = {at[:-1]: named_by(n) for each in operations for n, at in each.variables.items()}
        self._about: dict[str, list[ToolProfile]] = defaultdict(list)
        for each in self._all:
            # A path such as /wiki/new leaves it to the name to say what is made.
            is_vague = each.variables and each.shape[-1] in CREATING
            other = singular(each.words[-1]) if is_vague else called.get(each.shape)
            for noun in {each.subject, other or each.subject}:
                self._about[noun].append(each)

    def __contains__(self, write: ToolProfile) -> bool:
        return write in self._all

    def of(self, subject: str, user: ToolProfile) -> list[ToolProfile]:
        """The makers of such a thing, nearest to its user first."""
        return self._ranked([m for m in self._about.get(subject, ()) if m is not user], user)

    def at(self, shape: Shape) -> list[ToolProfile]:
        return [each for each in self._at.get(shape, ()) if each in self._all]

    def for_variable(self, user: ToolProfile, name: str) -> list[ToolProfile]:
        """None in doubt, since the id of another kind of record may be a stranger's too."""
        place = user.variables[name]
        here = self.at(place) + [m for m in self.at(place[:-1]) if not m.ends_in_variable]
        subject = subject_of(place)
        parent = next((at for at in user.variables.values() if VARIABLE not in at[:-1]), place)
        is_inside = any(part != VARIABLE for part in place[len(parent) :])
        if here and not is_inside:
            return here
        kinds = {each.record_fields for each in self._at.get(place, ())} - {frozenset()}
        same_kind = [
            each
            for each in self._about.get(subject, ())
            if each.record_fields in kinds or (is_inside and not kinds)
            if not is_inside or each.shape[: len(parent)] == parent
        ]
        named = self.of(named_by(user.tool.server_name(name)), user)
        named = [each for each in named if not kinds or each.record_fields in kinds]
        return list(dict.fromkeys((*here, *self._ranked(same_kind, user), *named)))

    def _ranked(self, makers: list[ToolProfile], user: ToolProfile) -> list[ToolProfile]:
        def distance(maker: ToolProfile) -> tuple[int, int, int]:
            pairs = zip(maker.shape, user.shape, strict=False)
            shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            named = maker.variables.keys() & user.variables.keys()
            return -len(named), -shared, len(maker.variables)

        return sorted(makers, key=distance)[:MAX_MAKERS]

    def _creates(self, write: ToolProfile) -> bool:
        if not write.route:
            return write.action == "create"
        if write.method != "POST" or write.action in ("edit", "delete"):
            return False
        has_items = (*write.shape, VARIABLE) in self._places and not write.ends_in_variable
        is_new = _CREATED in write.route.statuses and not write.variables
        # With nothing to say what it makes, it may replace something, such as a token.
        return has_items or (bool(write.tool.parameters) and (write.action == "create" or is_new))

    def _stores(self, write: ToolProfile) -> bool:
        """Whether it makes a record under a key of the caller's choice, as nothing else does."""
        if not write.route:
            keys = [name for name in write.required if last_word(name) in KEYS]
            is_keyed = len(keys) == 1 and named_by(keys[0]) in ("", write.subject)
            is_storing = not {"write", "set", "put", "save", "store", "upsert"}.isdisjoint(
                write.words
            )
            return is_keyed and is_storing and write.subject not in self._subjects
        if write.method != "PUT" or not write.ends_in_variable:
            return False
        others = self.at(write.shape) + self.at(write.shape[:-1])
        thing = named_by(list(write.variables)[-1])
        return not (others or thing in PEOPLE or thing in self._subjects)
