import base64
import json
from urllib.parse import quote

import pytest
from joserfc import jwt
from joserfc.jwk import OctKey

from sayso.agents.protection.secrets import SecretFilter
from sayso.api.auth.sessions import sign_in_link
from sayso.api.auth.tokens import TokenClaims, TokenPurpose, Tokens
from sayso.contracts.messages import ToolReply
from sayso.contracts.roles import User
from sayso.store.keys.master_key import MasterKey

KEY, NEXT_KEY = bytes(range(224, 256)), bytes(range(32))
STORED, TOKENS, ANN = base64.b64encode(KEY), Tokens(MasterKey(KEY)), User(id="ann")


def cleaned(text):
    return SecretFilter(lambda: [KEY, NEXT_KEY]).reply(ToolReply("ok", text)).text


@pytest.mark.parametrize(
    "spelling",
    [
        STORED.decode().rstrip("="),
        base64.urlsafe_b64encode(KEY).decode().rstrip("="),
        quote(STORED.rstrip(b"="), safe=""),
        KEY.hex(),
        KEY.hex().upper(),
        NEXT_KEY.hex(),
        TOKENS.issue(ANN),
        TOKENS.sign(TokenClaims(ANN, 1, issuer="https://id.example"), TokenPurpose.SESSION),
    ],
    ids=range(8),
)
def test_the_key_and_tokens_are_removed(spelling):
    assert cleaned(f"1: KEY={spelling} here") == "1: KEY=*** here"


def test_a_sign_in_link_loses_its_code():
    link = sign_in_link(TOKENS, "http://localhost", ANN).url
    assert cleaned(link) == "http://localhost/#/sign-in/***"


@pytest.mark.parametrize("secret", [STORED[:-1], KEY, TOKENS.issue(ANN).encode()], ids=range(3))
@pytest.mark.parametrize("before", [b"", b"\xff", b"a ", b"\x89PNG " * 9])
def test_an_encoded_file_still_decodes_without_them(secret, before):
    file, expected = before + secret + b"\n", before + b"***\n"
    assert base64.b64decode(cleaned(base64.b64encode(file).decode())) == expected
    assert base64.b64decode(cleaned(base64.encodebytes(file).decode())) == expected
    assert bytes.fromhex(cleaned(file.hex("\n", -30))) == expected
    twice = base64.b64encode(base64.b64encode(file)).decode()
    assert base64.b64decode(base64.b64decode(cleaned(twice))) == expected


def test_every_part_of_a_reply_is_covered():
    key = STORED.decode()
    reply = ToolReply("error", key, {key: [{"a": key}]}, (key, {"uri": key}))
    assert key[:-1] not in repr(SecretFilter(lambda: [KEY]).reply(reply))


def test_other_keys_and_tokens_are_left_as_they_are():
    other = jwt.encode({"alg": "HS256"}, {"iss": "a", "sub": "b"}, OctKey.import_key(NEXT_KEY))
    text = json.dumps([other, "f" * 41, "eyJ" * 50]) + base64.encodebytes(b"picture" * 40).decode()
    assert cleaned(text) == text
