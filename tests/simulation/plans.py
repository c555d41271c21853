"""Random requests, each with the writes that a faithful run of it makes.

Every write carries a tag of its own, so the world can tell writes apart without the core's keys.
"""

from dataclasses import dataclass, replace

from sayso.contracts.configuration import Goal
from sayso.core.request import Request

SIZES = (1, 2)
"""What `w.stock()` answers, and so what loops and branches see."""

_MIXED = ("pay", "pay", "add", "put", "post", "book", "notify")
RESTORABLE = ("pay", "post", "file")
"""A read can show that these were made before. Of the others, a restored journal cannot tell."""
_THEMES = (*[_MIXED] * 6, ("pay",), ("add",), ("add",), ("put",), RESTORABLE)
_LOOKS = (
    "seen = [w.price().value, w.dial().value]",
    "maybe = attempt(w.counter())",
    'check(w.price().value < 5, "the price is low")',
    "share = 6 // (w.dial().value - 1)",
)
_ENDINGS = ('answer("Done.")', "pass", 'ask("Which one?")', 'refuse("No.")', "w.unheard_of()")


@dataclass(frozen=True)
class Block:
    text: str
    writes: tuple[tuple[str, str, int], ...] = ()
    """The tool, tag and amount of each."""


@dataclass(frozen=True)
class Script:
    blocks: tuple[Block, ...]
    tools: tuple[str, ...] = ()
    edits: int = 0
    may_be_edited: bool = True

    @property
    def text(self):
        return "\n".join(block.text for block in self.blocks)

    @property
    def writes(self):
        return [write for block in self.blocks for write in block.writes]

    def edited(self, rng):
        """Without one block and with a new one. What is kept must not be written again."""
        *body, ending = self.blocks
        del body[rng.randrange(len(body))]
        body.insert(rng.randint(0, len(body)), _block(rng, self.tools, f"e{self.edits}"))
        if rng.random() < 0.3:
            body.reverse()
        return replace(self, blocks=(*body, ending), edits=self.edits + 1)


@dataclass(frozen=True)
class Wish:
    script: Script
    request: Request
    goal_tag: str | None = None
    """The success script checks that the ledger has an entry with this tag."""

    @property
    def undoes(self):
        return self.script is UNDO


UNDO = Script((Block("undo()"),))


def theme(seed):
    """The tools that a schedule's plans write with. With only one, runs get in each other's way."""
    return _THEMES[seed % len(_THEMES)]


def wish(rng, tools):
    size = rng.choices((1, 2, 3), (5, 4, 1))[0]
    ending = Block(rng.choices(_ENDINGS, (30, 15, 1, 2, 1))[0])
    blocks = [_block(rng, tools, tag) for tag in "abc"[:size]]
    if tools == ("put",) and rng.random() < 0.5:  # A wait after two settings invites an edit.
        blocks += _block(rng, tools, "d"), _block(rng, ("pay",), "z")
    script = Script((*blocks, ending), tools)
    tag = rng.choice("abc"[:size]) if rng.random() < 0.15 else None
    goal = Goal(
        success=tag and f'check(any(e.tag == "{tag}" for e in w.ledger().entries), "it is listed")',
        limits=rng.choices(({}, {"tool_calls": 2}, {"seconds": 0.3}), (20, 1, 1))[0],
    )
    return Wish(script, _request(rng, script, goal), tag)


def wish_to_undo(rng):
    return Wish(UNDO, _request(rng, UNDO, Goal()))


def _request(rng, script, goal):
    return Request(
        intent="Do it",
        plan=script.text,
        mode=rng.choices(("auto", "review", "dry_run"), (17, 2, 1))[0],
        strictness=rng.choices(("balanced", "strict"), (9, 1))[0],
        on_failure=rng.choices(("keep", "undo"), (3, 2))[0],
        goal=goal,
    )


def _block(rng, tools, tag):
    tool, other, n = rng.choice(tools), rng.choice(tools), rng.choice((1, 1, 2, 2, 3, 4, 5))
    call = f'w.{tool}(tag="{tag}", n={n})'
    chains = 30 if tool == "post" else 1  # Only its acknowledgement can be followed by a resend.
    match rng.choices(("write", "look", "loop", "branch", "chain"), (12, 3, 1, 2, chains))[0]:
        case "write":
            return Block(call, ((tool, tag, n),))
        case "look":
            return Block(rng.choice(_LOOKS))
        case "loop":
            text = f'for size in w.stock().sizes:\n    w.{tool}(tag=f"{tag}{{size}}", n=size)'
            return Block(text, tuple((tool, f"{tag}{size}", size) for size in SIZES))
        case "branch":
            otherwise = f'w.{other}(tag="{tag}", n=1)'
            text = f"if {n} in w.stock().sizes:\n    {call}\nelse:\n    {otherwise}"
            return Block(text, ((tool, tag, n) if n in SIZES else (other, tag, 1),))
        case _:
            text = f'made = {call}\nw.{other}(tag="{tag}+", n=made.n, on=made.id)'
            return Block(text, ((tool, tag, n), (other, f"{tag}+", n)))
