"""A credential is found however a server's JSON spells it, by everything that sends one."""

import json

import pytest

from toolnexus import ProviderError, http_tool
from toolnexus.transport.redaction import Redactor

from ..models.wire import Canned, Rig

TOKEN = "+k9/Zx4Qw8+Lm2/Tt7=="
SPELLINGS = {
    "plain": TOKEN,
    "PHP": TOKEN.replace("/", "\\/"),
    ".NET": TOKEN.replace("+", "\\u002B"),
    "Gson": TOKEN.replace("=", "\\u003d"),
    "URL": TOKEN.replace("+", "%2B").replace("/", "%2f"),
    "nested": TOKEN.replace("/", "\\\\\\/").replace("+", "\\\\u002b"),
}
each_spelling = pytest.mark.parametrize("spelled", SPELLINGS.values(), ids=SPELLINGS)


def quoting(spelled, status):
    return Canned(f'{{"error": "bad token {spelled}."}}'.encode(), status=status)


@each_spelling
def test_a_provider_s_error(spelled):
    with pytest.raises(ProviderError) as caught:
        Rig(quoting(spelled, 400), api_key=TOKEN).run()
    assert json.loads(caught.value.body) == {"error": "bad token «redacted»."}


@each_spelling
@pytest.mark.parametrize("status", [200, 401])
def test_an_http_tool_s_result(spelled, status):
    class Api:
        def request(self, *request):
            return quoting(spelled, status)

    headers = {"Authorization": lambda: f"Bearer {TOKEN}"}
    where = {"method": "GET", "url": "http://127.0.0.1/", "http_transport": Api()}
    tool = http_tool(name="t", description="", headers=headers, **where)
    assert tool.execute({}).output.endswith('{"error": "bad token «redacted»."}')


def test_a_secret_that_starts_with_another_is_replaced_whole_and_a_short_one_is_kept():
    secrets = Redactor()
    secrets.learn({"X-Key": "a" * 12, "X-Token": "a" * 12 + "-tail", "Cookie": "lang=en"})
    assert secrets.redact("a" * 12 + "-tail lang=en") == "«redacted» lang=en"


def echoed(header, value, quoted):
    class Api:
        def request(self, *request):
            return Canned(quoted.encode())

    where = {"method": "GET", "url": "http://127.0.0.1/", "http_transport": Api()}
    return http_tool(name="t", description="", headers={header: value}, **where).execute({}).output


@pytest.mark.parametrize(
    "header",
    ["X-Auth-Email", "X-Auth-User", "X-Author", "X-Keywords", "Idempotency-Key", "X-Partition-Key"],
)
def test_a_header_that_is_no_credential_leaves_a_result_whole(header):
    assert echoed(header, "ada@example.com", "By ada@example.com") == "By ada@example.com"


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("Cookie", "lang=en; sid={}"),
        ("Authorization", 'Token token="{}"'),
        ("Authorization", "Api-Key {}"),
        ("X-Credential", "{}"),
    ],
)
def test_a_credential_is_found_without_its_name_or_scheme(header, form):
    assert echoed(header, form.format(TOKEN), f"Bad: {TOKEN}") == "Bad: «redacted»"
