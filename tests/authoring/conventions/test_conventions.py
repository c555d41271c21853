import re

import pytest

from sayso.authoring.conventions.arguments import Sources
from sayso.authoring.conventions.conventions import Conventions
from sayso.contracts.contract import Contract
from sayso.contracts.messages import ToolDefinition
from sayso.contracts.route import Route
from sayso.contracts.tool import Tool


def record(*names, **others):
    return {"type": "object", "properties": {name: {"type": "string"} for name in names} | others}


def many(schema):
    return {"type": "array", "items": schema}


POST = record("title", "body", id={"type": "integer"}, number={"type": "integer"})
COMMENT = record("id", "text", "author")
BLOG = record("name", "about", owner=record("login"))


class Service:
    """Each entry has a name, a route or none, the required arguments and the result's schema."""

    def __init__(self, *entries):
        self.tools = {}
        for name, route, required, returns in entries:
            method, _, path = route.partition(" ")
            names = [*re.findall(r"{(\w+)}", path), *required.split()]
            takes = {"properties": {each: {} for each in names}, "required": names}
            is_read = method == "GET" if route else name.startswith(("get", "list", "read"))
            self.tools[name] = Tool(
                agent="s",
                remote_name=name,
                trusted_agent=False,
                contract=Contract(effect="read" if is_read else "write"),
                definition=ToolDefinition(
                    name=name,
                    input_schema=takes,
                    output_schema=returns,
                    route=Route(method=method, path=path) if route else None,
                ),
            )
        self.conventions = Conventions(self.tools.values())

    def reads(self, name):
        return [(c.relation, c.call) for c in self.conventions.reads(self.tools[name])]

    def undos(self, name):
        return [c.call for c in self.conventions.opposites(self.tools[name]) if c.is_complete]


REST = Service(
    ("posts", "GET /posts", "", many(POST)),
    ("add_post", "POST /posts", "title", POST),
    ("wipe", "DELETE /posts", "", None),
    ("post", "GET /posts/{index}", "", POST),
    ("edit_post", "PATCH /posts/{n}", "title", POST),
    ("drop_post", "DELETE /posts/{index}", "", None),
    ("add_comment", "POST /posts/{id}/comments", "text", COMMENT),
    ("comment", "GET /comments/{id}", "", COMMENT),
    ("drop_comment", "DELETE /comments/{id}", "", None),
    ("create_copy", "POST /posts/{index}/copies", "", POST),
    ("tags", "GET /posts/{index}/tags", "", many({"type": "string"})),
    ("add_tag", "POST /posts/{index}/tags", "tag", None),
    ("clear_tags", "DELETE /posts/{index}/tags", "", None),
    ("hide", "PUT /posts/{index}/disable", "", None),
    ("reveal", "PUT /posts/{index}/enable", "", None),
    ("create_blog", "POST /me/blogs", "name", BLOG),
    ("blog", "GET /blogs/{owner}/{blog}", "", BLOG),
    ("create_box", "POST /boxes", "data", record(data={"type": "object"})),
    ("box", "GET /boxes/{id}", "", record(data={"type": "object"})),
)


@pytest.mark.parametrize(
    ("write", "relation", "read"),
    [
        ("add_post", "record", "s.post(index=result.number)"),
        ("edit_post", "record", "s.post(index=args.n)"),
        ("add_comment", "record", "s.comment(id=result.id)"),  # `args.id` is the post's.
        ("create_blog", "record", "s.blog(owner=result.owner.login, blog=args.name)"),
        ("create_box", "record", "s.box(id=result.data.id)"),
        ("add_tag", "list", "s.tags(index=args.index)"),
        ("hide", "parent", "s.post(index=args.index)"),
    ],
)
def test_paths_give_the_best_read(write, relation, read):
    assert REST.reads(write)[0] == (relation, read)


@pytest.mark.parametrize(
    ("write", "undos"),
    [
        ("add_post", ["s.drop_post(index=result.number)"]),
        ("edit_post", ["s.edit_post(n=args.n, title=before.title)"]),
        ("drop_post", ["s.add_post(title=before.title)"]),
        ("add_comment", ["s.drop_comment(id=result.id)"]),
        ("hide", ["s.reveal(index=args.index)"]),
        ("add_tag", []),  # The only DELETE would remove the other tags too.
        ("create_copy", []),  # The post in its path is the original.
        ("wipe", []),
    ],
)
def test_paths_give_the_undos(write, undos):
    assert REST.undos(write) == undos


def test_names_serve_where_there_are_no_paths():
    service = Service(
        ("list_users", "", "", None),
        ("list_tickets", "", "", None),
        ("get_ticket", "", "ticket_id", record("subject")),
        ("create_ticket", "", "subject", record("id")),
        ("update_ticket", "", "ticket_id subject", None),
        ("delete_ticket", "", "ticket_id", None),
        ("lock_ticket", "", "ticket_id", None),
        ("unlock_ticket", "", "ticket_id", None),
    )
    assert service.reads("create_ticket") == [
        ("record", "s.get_ticket(ticket_id=result.id)"),
        ("list", "s.list_tickets()"),
        ("related", "s.list_users()"),
    ]
    assert service.undos("create_ticket") == ["s.delete_ticket(ticket_id=result.id)"]
    assert service.undos("update_ticket") == [
        "s.update_ticket(ticket_id=args.ticket_id, subject=before.subject)"
    ]
    assert service.undos("lock_ticket") == ["s.unlock_ticket(ticket_id=args.ticket_id)"]


def test_a_write_is_compared_with_no_more_reads_in_a_larger_service(monkeypatch):
    def compared(size):
        calls = []
        monkeypatch.setattr(Sources, "for_call", lambda *_: calls.append(1) or {"x": ()})
        reads = [(f"get_post{n}", f"GET /s{n}/posts/{{id}}", "", POST) for n in range(size)]
        Service(*reads, ("add_post", "POST /posts", "title", POST)).reads("add_post")
        return len(calls)

    assert 0 < compared(50) == compared(500)
