"""Builds a pending notice from its run's journal, masked as it is for an auditor."""

from functools import partial
from typing import Any

from sayso.core.fold import fold
from sayso.core.run_changes import change_at
from sayso.notify.notice import Notice
from sayso.privacy.vault import DECLARED
from sayso.runtime.dependencies import Dependencies
from sayso.runtime.errors import NoSuchRun
from sayso.runtime.streams.loader import NOBODY, JournalLoader
from sayso.store.notices import NoticeRow
from sayso.views.changes import change_view
from sayso.views.viewer import Viewer


async def build_notice(
    deps: Dependencies, loader: JournalLoader, row: NoticeRow, base_url: str
) -> Notice:
    """Raise `NoSuchRun` if the run has been removed meanwhile."""
    async with loader.permit(NOBODY) as permit:
        loaded = await loader.load(permit, NOBODY, row.run_id, share=True)
        viewer = await loader.outsider(loaded.events)
        data = await permit.compute(partial(_data, deps, viewer, row.seq, base_url))
    return Notice(deps.store.notices.id_of(row), f"run.{row.event}", data.pop("at"), data)


def _data(deps: Dependencies, viewer: Viewer, seq: int, base_url: str) -> dict[str, Any]:
    run = fold(viewer.journal[:seq])
    if not (change := change_at(run, run.journal[-1])):
        raise NoSuchRun
    data = change_view(run, change, viewer, base_url)

    def masked_id(user_id: str) -> str:
        """Auditors see users' ids. They can be e-mail addresses, which a receiver must not get."""
        is_personal = viewer.masked(user_id) != user_id or deps.current.detector.detect(
            user_id, "id"
        )
        return f"<{DECLARED}>" if is_personal else user_id

    data["user"] = masked_id(data["user"])
    if decision := data["decision"]:
        decision["by"] = masked_id(decision["by"])
    del data["conversation_id"]  # A client chooses it, and nothing screens it.
    return data
