"""Recognises work that goes on after a write's answer, and how far it has come."""

from http import HTTPStatus
from typing import Any

from sayso.authoring.conventions.vocabulary import plain, word_set
from sayso.authoring.learn import data
from sayso.authoring.learn.data import Keys
from sayso.authoring.learn.samples import Sample
from sayso.contracts.tool import WRAPPERS
from sayso.planning.prompts.type_signatures import words

JOBS = word_set("job operation task")
FAILED = word_set("aborted canceled cancelled error errored failed failure rejected")
_PENDING = word_set(
    "accepted building creating enqueued initializing initiated inprogress pending processing "
    "provisioning queued running scheduled started starting submitted waiting"
)


def status_field(record: Any) -> Keys | None:
    """The field that says how far a job has come. An envelope's own `status` is the last choice."""
    places: list[Keys] = [*((name,) for name in sorted(WRAPPERS | JOBS)), ()]
    fields = ((*place, name) for place in places for name in ("status", "state"))
    return next((keys for keys in fields if isinstance(data.get(record, keys), str)), None)


def is_pending(record: Any) -> bool:
    return _status(record) in _PENDING


def has_failed(record: Any) -> bool:
    return _status(record) in FAILED


def _status(record: Any) -> str | None:
    return plain(data.get(record, keys)) if (keys := status_field(record)) else None


def starts_a_job(sample: Sample) -> bool:
    fields = (word for keys, _, _ in data.result_fields(sample.result) for word in words(keys[0]))
    names_a_job = is_pending(sample.result) and not JOBS.isdisjoint(fields)
    return sample.reply.status == HTTPStatus.ACCEPTED or names_a_job
