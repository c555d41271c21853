import pytest

AGENT = """\
agents:
  crm:
    url: https://crm.example/mcp
    tools: {find: {effect: read}}
    oauth:
      token_url: https://id.example/token
      client_id: 12345
      client_secret: ${SECRET:-}
      scope: [crm.read, crm.write]
"""


def test_client_credentials_are_read_and_never_shown(load):
    configuration = load(AGENT, SECRET="hunter2")
    oauth = configuration.agents["crm"].oauth
    assert (oauth.client_id, oauth.scope) == ("12345", "crm.read crm.write")
    assert "hunter2" not in repr(configuration)


@pytest.mark.parametrize(
    ("more", "secret", "told"),
    [
        ("", "", "5: agents.crm.oauth: `client_secret` is missing"),
        ("    headers: {authorization: hunter2}", "s", "also has an Authorization header"),
        ('    headers: {X-Key: "hunter2\\n"}', "s", "10: agents.crm.headers.X-Key: this cannot"),
        ("      scopes: a", "s", "Did you mean scope?"),
    ],
)
def test_a_mistake_is_named_without_the_secret(problems, more, secret, told):
    [problem] = problems(AGENT + more, SECRET=secret)
    assert told in problem
    assert "hunter2" not in problem


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ("command: a, credentials: per_user", "credentials: this only goes with `url`"),
        ("url: 'https://a:b@c', credentials: per_user", "or a login in its URL"),
        ("url: 'https://c', credentials: per_user, oauth: {client_secret: s}", "`client_id` is"),
        ("url: 'https://c', credentials: per_user, oauth: {issuer: c}", "not an HTTP address"),
    ],
)
def test_a_mistake_in_an_agent_with_each_persons_credentials_is_named(problems, settings, told):
    [problem] = problems(f"agents:\n  crm: {{{settings}, tools: {{}}}}")
    assert told in problem
