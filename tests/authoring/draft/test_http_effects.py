import pytest

from sayso.authoring.draft.guesses import guess_effect
from sayso.authoring.tool_listing import ListedTool
from sayso.contracts.messages import ToolDefinition
from sayso.contracts.route import Parameter, Route


def effect(route, name, description=None, *query):
    method, path = route.split()
    arguments = {each: Parameter(location="query", name=each) for each in query}
    routed = Route(method=method, path=path, arguments=arguments)
    tool = ToolDefinition(name=name, description=description, input_schema={}, route=routed)
    return guess_effect(ListedTool(tool, method == "GET"), trust_hint=True).effect


@pytest.mark.parametrize(
    "operation",
    [
        ("GET /commits/{sha}", "repoGetCommit"),
        ("GET /releases", "listReleases"),
        ("GET /orders/{id}", "get_orders_by_id"),
        ("GET /store/book/{id}", "get_store_book_by_id"),
        ("GET /pulls/{n}/merge", "pullIsMerged", "Check if a pull request has been merged"),
        ("GET /archive/{ref}", "downloadArchive", "Download an archive"),
        ("GET /install", "getInstall", "Get it\n\nEnables an app to find its installation."),
        ("GET /hooks", "hooks", "List hooks\n\nAdministrators can create and delete these."),
        ("GET /audit", "listEvents", "List events", "action"),
        ("GET /books/{id}", "book_books__id__get", "Book"),
        ("GET /runs", "runs_runs_get", "Runs"),
        ("GET /search", "search/issues-and-pull-requests"),
        ("HEAD /health", "health"),
        ("GET /tokens", "listTokens"),
        ("GET /token/{id}", "getToken"),
    ],
    ids=lambda operation: operation[1],
)
def test_an_ordinary_get_is_a_read(operation):
    assert effect(*operation) == "read"


@pytest.mark.parametrize(
    "operation",
    [
        ("POST /search", "searchOrders", "Search orders"),
        ("DELETE /cache", "getCache"),
        ("GET /user/logout", "logoutUser", "Logs out the current session"),
        ("GET /orders/{id}/cancel", "get_orders_by_id_cancel"),
        ("GET /jobs/{id}/start", "get_jobs_by_id_start"),
        ("GET /users/{id}", "getOrCreateUser"),
        ("GET /jobs/{id}", "startJob"),
        ("GET /runners/registration-token", "getRegistrationToken", "Get a registration token"),
        ("GET /counter", "counter", "Increments the counter."),
        ("GET /mail/{id}", "getMail", "Get mail\n\nReturns a message, marking it as read."),
        ("GET /next", "getNext", "Get the next job and remove it from the queue"),
        ("GET /key", "getKey", "Get a key\n\nThis will invalidate the old one."),
        ("GET /code", "getCode", "Get a code. It also sends an e-mail."),
        ("GET /books/{id}/reserve", "reserve_books__id__reserve_get", "Reserve"),
        ("GET /pay/{id}", "pay_pay__id__get", "Pay"),
        ("GET /api.php", "api", None, "action"),
    ],
    ids=lambda operation: operation[1],
)
def test_any_sign_of_a_change_makes_a_write(operation):
    assert effect(*operation) == "write"
