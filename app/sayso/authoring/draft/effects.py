"""Whether a tool reads or writes, going by what its server says of it.

A write taken for a read would be sent unasked, and retried. So any sign of a write decides, and a
read needs a sign of its own.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from sayso.authoring.tool_listing import ListedTool
from sayso.planning.prompts.type_signatures import words


def _verbs(text: str) -> frozenset[str]:
    return frozenset(text.split())


READING = _verbs(
    "browse count describe find get inspect list lookup look peek preview query read retrieve "
    "search show view fetch"
)
_TELLING = READING | _verbs("calculate compare display return")
"""How the description of a read starts."""
_COMPUTING = _verbs(
    "analyse analyze check compute convert detect estimate evaluate explain extract parse provide "
    "resolve summarise summarize validate verify"
)
"""These often only read. The server's hint tips them."""
_CHANGING = _verbs(
    "activate add append apply approve assign cancel clear consume create deactivate delete "
    "dequeue destroy disable download edit enable erase execute increment insert install kill "
    "modify overwrite publish purge register reject remove rename replace reset restart restore "
    "revoke save send submit subscribe terminate toggle uninstall unsubscribe update upload upsert "
    "write"
)
WRITING = _CHANGING | _verbs(
    "archive book build buy call change click clone close commit copy deploy drop exec export "
    "fill generate import init invite launch lock make mark merge move navigate open pay place pop "
    "post press pull push put record refresh refund reply run schedule sell set share start stop "
    "store switch sync take transfer trigger"
)
"""Those beyond `_CHANGING` are nouns too, as in `get_commit`."""
_JOINING = _verbs("and or then also will")

# Chinese has no spaces, so its verbs are looked for as they stand.
_TELLS = re.compile("获取|查询|搜索|检索|列出|读取|查看|查找")
_CHANGES = re.compile("创建|新建|删除|修改|写入|保存|发送|添加|执行|下载|上传|设置|提交")

_OPEN_ENDED = _verbs("action cmd code command method operation script sql statement")
_DESTINATION = re.compile(r"(out|output|save|dest|destination) (to|as|path|file|filename|dir)")
_SQL = re.compile(r"\b(sql|cypher|graphql)\b", re.IGNORECASE)


class Guess(NamedTuple):
    effect: Literal["read", "write"]
    why: str
    """In our own words, so that it is safe to print."""


def guess_effect(offer: ListedTool) -> Guess:
    if why := next(_signs_of_a_write(offer), None):
        disputed = ", though the server calls it read-only" if offer.read_only else ""
        return Guess("write", why + disputed)
    name, description = words(offer.definition.name), offer.definition.description or ""
    opening = {_stem(word) for word in words(description)[:1]}
    if verb := next((word for word in name if word in READING), None):
        return Guess("read", f'its name says "{verb}"')
    if opening & _TELLING or _TELLS.search(description[:12]):
        return Guess("read", "its description starts as a read's does")
    if not offer.read_only:
        return Guess("write", "nothing shows that it only reads")
    if _COMPUTING.intersection((*name, *opening)):
        return Guess("read", "the server calls it read-only, and its wording agrees")
    return Guess("write", "the server calls it read-only, but nothing else shows that")


def _signs_of_a_write(offer: ListedTool) -> Iterator[str]:
    definition = offer.definition
    name, description = words(definition.name), definition.description or ""
    if offer.read_only is False:
        yield "the server says that it changes things"
    for at, word in enumerate(name):
        is_verb = not READING.intersection(name[:at]) or name[at - 1] in _JOINING
        if word in (WRITING if is_verb else _CHANGING):
            yield f'its name says "{word}"'
    for verb in _described_verbs(description):
        yield f'its description says "{verb}"'
    yield from (f'its description says "{verb}"' for verb in _CHANGES.findall(description[:200]))
    properties = definition.input_schema.get("properties")
    for parameter in properties if isinstance(properties, dict) else ():
        spelt = " ".join(words(parameter))
        if spelt in _OPEN_ENDED or (spelt == "query" and _SQL.search(description)):
            yield f'its argument "{spelt}" may ask for anything'
        elif _DESTINATION.search(spelt):
            yield "an argument names a place to write to"


def _described_verbs(description: str) -> Iterator[str]:
    """Those that open it, or that it joins on. The rest is mostly about arguments and results."""
    summary = words(re.split(r"\n\s*\n", description.strip())[0])
    for at, word in enumerate(map(_stem, summary)):
        if word in (_CHANGING if at else WRITING) and (not at or summary[at - 1] in _JOINING):
            yield word


def _stem(word: str) -> str:
    """`fetches` is fetch, and `queries` is query."""
    forms = (word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word))
    return next((form for form in forms if form in WRITING | _TELLING | _COMPUTING), word)
