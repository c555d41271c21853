import json

import pytest

from sayso.authoring.draft.draft import add_proposals
from tests.support.listing_server import NOTES
from tests.support.scripted_model import Refusal, scripted_model

pytestmark = pytest.mark.anyio

VALID = {
    "after": "notes.get_note(note_id=args.note_id)",
    "ensure": 'after.text == args.text and after.text != "a: ${HOME} #"',
    "undo": "notes.delete_note(note_id=args.note_id)",
}


@pytest.fixture
def propose(drafted):
    async def text(*replies):
        """The draft, given these replies about create_note."""
        result = await drafted(NOTES)
        async with scripted_model() as model:
            queue = list(replies)

            def reply(request):
                is_ours = "The write is notes.create_note" in request.text
                return json.dumps(queue.pop(0) if is_ours else {})

            model.say("planner", *[reply] * (len(replies) + 1))
            await add_proposals(result, model.models("planner")["planner"], print)
        return result.text()

    return text


async def test_a_proposal_has_no_effect_until_it_is_uncommented(propose, load):
    text = await propose(VALID | {"ensure": "after.txt == args.text"}, VALID)
    assert load(text).tools["create_note"].model_fields_set == {"effect", "pin"}
    assert "# REVIEW: a model proposed these" in text
    reviewed = load(text.rpartition("# settle")[0], uncomment=True).tools["create_note"]
    assert {key: getattr(reviewed, key) for key in VALID} == VALID


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"approval": "[]"}, "only keys are"),
        ({"ensure": "True"}, "must rest on a read"),
        ({"ensure": "after\napproval: []"}, "one line"),
        ({"after": VALID["undo"]}, "is a write"),
        ({"after": "notes.get_note(id=args.note_id)"}, "no argument id"),
        ({"after": "notes.list_tags()", "ensure": "after"}, "this very write"),
    ],
)
async def test_a_proposal_that_fails_a_check_is_not_shown(propose, change, cause):
    text = await propose(*[VALID | change] * 2)
    assert "REVIEW" not in text
    assert cause in " ".join(text.replace("#", "").split())


async def test_a_bad_undo_is_dropped_and_the_rest_is_kept(propose):
    text = await propose(*[VALID | {"undo": "notes.erase()"}] * 2)
    assert "REVIEW" in text
    assert "# undo: notes.erase" not in text


async def test_the_draft_survives_a_model_that_is_down(drafted, load):
    result, messages = await drafted(NOTES[:3]), []
    async with scripted_model() as model:
        model.say("planner", Refusal(401))
        await add_proposals(result, model.models("planner")["planner"], messages.append)
    assert "401" in messages[-1]
    assert len(load(result.text()).tools) == 3
