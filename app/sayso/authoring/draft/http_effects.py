"""Guesses whether a REST operation reads or writes.

Only a GET, HEAD or OPTIONS can be a read. Some of those change things all the same, and say so.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from sayso.authoring.conventions.vocabulary import (
    CHANGE_VERBS,
    READ_VERBS,
    WRITE_VERBS,
    singular,
    word_set,
)
from sayso.contracts.messages import ToolDefinition
from sayso.contracts.route import Route
from sayso.planning.prompts.type_signatures import words

_READS = READ_VERBS | word_set("check compare download has is render return whether")
_CHANGES = (CHANGE_VERBS - {"download"}) | word_set(
    "accept acknowledge confirm decline decrement dismiss flush generate invalidate logout mark "
    "pause reboot regenerate renew resend reserve retry rotate set shutdown signout suspend "
    "trigger unblock unlock"
)
_ACTIONS = _CHANGES | (WRITE_VERBS - {"download"}) | word_set("authorize login redeem sign")
"""These may also be nouns, so they count only where a verb stands and no read's verb does."""
_PATH_ACTIONS = word_set("close launch login pay redeem refresh refund run start stop sync")
_ISSUED = word_set("captcha challenge nonce otp token")
"""A path that ends in one of these, and names no particular one, often makes it on request."""
_LETS_SOMEONE = re.compile(r"\b(?:enables|allows) [^.\n]{1,60}? to ")
_COLLECTION = re.compile(r"(?<=/)(?:[^/{}]+s(?=/|$)|[^/{}]+(?=/\{[^/]*\}/))")
_CONJUNCTIONS = word_set("also and or then will")
_OPEN_ENDED = word_set("action cmd command method operation script sql statement")
_SIDE_EFFECT = re.compile(
    r"(?:^|[.;:!] +|, |\b(?:also|and|then|while|it|this(?: \w+)?) )(?:(\w+s)|(?<=[,e] )(\w+ing))"
    r" (?:it|them|the|a|an|all|any|its|their|your|this|that|each|every)\b"
    r"|\b(?:it|this(?: \w+)?|and) will (?:also )?(\w+)",
    re.MULTILINE,
)
"""As in "Deletes the file", "..., marking it as read" and "This will reset the counter"."""


def signs_of_a_change(definition: ToolDefinition, route: Route) -> Iterator[str]:
    """For an operation whose method is a read's. The signs quote only our own words."""
    description = _LETS_SOMEONE.sub("", (definition.description or "").lower())
    name, summary = words(definition.name), words(re.split(r"[.\n]", description)[0])
    says_read = bool(summary and _verb(summary[0], _READS))
    # Where the path has /books, "book" is a noun.
    things = {
        singular(w) for each in _COLLECTION.findall(route.path) for w in words(each)
    } - _CHANGES
    for word in _verbs_in_name([w for w in name if singular(w) not in things], says_read):
        yield f'its name says "{word}"'
    last = words(re.sub(r"\{[^{}]*\}", "", route.path).rstrip("/").rpartition("/")[2])
    # A name that is made from the method and the path starts with `get`, whatever it does.
    is_made_up = name[:1] == [route.method.lower()] and name[-len(last) :] == last
    is_named_read = not (is_made_up or _READS.isdisjoint(name))
    verbs = _CHANGES if is_named_read or len(last) > 1 else _CHANGES | _PATH_ACTIONS
    if last and last[0] in verbs and not says_read:
        yield f'its path says "{last[0]}"'
    if last[-1:] and last[-1] in _ISSUED and not route.path.rstrip("/").endswith("}"):
        yield f'it may issue a new "{last[-1]}"'
    for verb in _verbs_in_text(summary, description):
        if verb not in things:
            yield f'its description says "{verb}"'
    for argument in map(str.lower, route.arguments):
        if argument in _OPEN_ENDED and not (says_read or is_named_read):
            yield f'its argument "{argument}" may ask for anything'


def _verbs_in_name(name: list[str], says_read: bool) -> Iterator[str]:
    """After a read's verb, a word is a noun, as in `get_commit`, unless it is joined to it."""
    is_read = says_read or not _READS.isdisjoint(name)
    for index, word in enumerate(name):
        is_joined = index > 0 and name[index - 1] in _CONJUNCTIONS
        changes = word in _CHANGES and (is_joined or _READS.isdisjoint(name))
        acts = word in _ACTIONS and (not is_read or (is_joined and index == len(name) - 1))
        if changes or acts:
            yield word


def _verbs_in_text(summary: list[str], description: str) -> Iterator[str]:
    joined = (word for before, word in pairwise(summary) if before in _CONJUNCTIONS)
    effects = (found[found.lastindex or 0] for found in _SIDE_EFFECT.finditer(description))
    opening = (_verb(word, _ACTIONS) for word in summary[:1])
    yield from filter(None, (*opening, *(_verb(w, _CHANGES) for w in (*joined, *effects))))


def _verb(word: str, verbs: frozenset[str]) -> str | None:
    """The verb of which the word is a form, as `deletes` and `deleting` are of `delete`."""
    bare = word.removesuffix("ing")
    forms = (word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word))
    gerunds = (bare, f"{bare}e", bare[:-1]) if bare != word else ()
    return next((form for form in (*forms, *gerunds) if form in verbs), None)
