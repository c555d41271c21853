import json

import pytest

from sayso.authoring.draft.draft import add_proposals
from tests.support.listed import NOTES
from tests.support.scripted_model import Refusal, scripted_model

pytestmark = pytest.mark.anyio

SOUND = {
    "after": "notes.get_note(note_id=args.note_id)",
    "ensure": 'after.text == args.text and after.text != "a: ${HOME} #"',
    "undo": "notes.delete_note(note_id=args.note_id)",
}


@pytest.fixture
def propose(drafted):
    async def text(*replies):
        """The draft, given these replies about create_note."""
        made = await drafted(NOTES)
        async with scripted_model() as model:
            queue = list(replies)

            def reply(request):
                is_ours = "The write is notes.create_note" in request.text
                return json.dumps(queue.pop(0) if is_ours else {})

            model.say("planner", *[reply] * (len(replies) + 1))
            await add_proposals(made, model.models("planner")["planner"], print)
        return made.text()

    return text


async def test_a_proposal_is_inert_until_a_person_takes_it_up(propose, load):
    text = await propose(SOUND | {"ensure": "after.txt == args.text"}, SOUND)
    assert load(text).tools["create_note"].model_fields_set == {"effect", "pin"}
    assert "# REVIEW: a model proposed these" in text
    reviewed = load(text.rpartition("# settle")[0], take_up=True).tools["create_note"]
    assert {key: getattr(reviewed, key) for key in SOUND} == SOUND


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"approval": "[]"}, "only keys are"),
        ({"ensure": "True"}, "must rest on a read"),
        ({"ensure": "after\napproval: []"}, "one line"),
        ({"after": SOUND["undo"]}, "is a write"),
        ({"after": "notes.get_note(id=args.note_id)"}, "no argument id"),
        ({"after": "notes.list_tags()", "ensure": "after"}, "this very write"),
    ],
)
async def test_a_proposal_that_fails_a_check_is_not_shown(propose, change, cause):
    text = await propose(*[SOUND | change] * 2)
    assert "REVIEW" not in text
    assert cause in " ".join(text.replace("#", "").split())


async def test_a_bad_undo_does_not_cost_the_rest(propose):
    text = await propose(*[SOUND | {"undo": "notes.erase()"}] * 2)
    assert "REVIEW" in text
    assert "# undo:" not in text


async def test_a_model_that_is_down_does_not_cost_the_draft(drafted, load):
    made, told = await drafted(NOTES[:3]), []
    async with scripted_model() as model:
        model.say("planner", Refusal(401))
        await add_proposals(made, model.models("planner")["planner"], told.append)
    assert "401" in told[-1]
    assert len(load(made.text()).tools) == 3
