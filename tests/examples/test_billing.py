"""The billing app over HTTP: who may answer, repeats, and failures."""

import threading
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest
import requests

from examples.billing.demo.model import reply
from toolnexus import ProviderError
from toolnexus.testing import ScriptedModel

from .billing import INVOICE, NOT_OPEN, Site, User, action


@pytest.fixture
def ada(site):
    return User(site, uuid4().hex)


@pytest.fixture
def bob(site):
    return User(site, uuid4().hex)


def at_once(action):
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(lambda _: action(), range(8)))


def test_another_user_cannot_start_or_finish_a_login(site, ada, bob):
    connect = ada.ask_for_login()
    bob.ask_for_login()
    assert NOT_OPEN in bob.post(connect)
    callback = ada.callback(connect)
    assert NOT_OPEN in bob.get(callback)
    assert requests.get(callback).status_code == 403
    assert site.vault("SELECT * FROM tokens WHERE user IN (?, ?)", ada.name, bob.name) == []
    assert INVOICE in ada.get(callback)


def test_another_user_cannot_see_or_answer_an_approval(site, ada, bob):
    approval, refunds = ada.connect().ask_for_refund(), site.served("POST /refunds")
    assert approval not in bob.get("/approvals")
    assert NOT_OPEN in bob.post(approval, decision="approve")
    bob.connect().ask_for_refund()  # now with a run of his own
    assert NOT_OPEN in bob.post(approval, decision="approve")
    assert NOT_OPEN in bob.post(approval, decision="decline")
    assert site.served("POST /refunds") == refunds
    assert "Refunded $20" in ada.post(approval, decision="approve")


def test_a_form_needs_its_csrf_token(ada):
    approval = ada.ask_for_refund()
    for path in (approval, "/ask", "/connect/x", "/retry", "/sign-in"):
        form = {"decision": "approve", "question": "Hi", "name": "bob"}
        assert ada.send(path, csrf_token=None, **form).status_code == 400
    assert approval in ada.get("/approvals")


def test_a_login_cannot_stand_in_for_an_approval(ada):
    approval = ada.ask_for_refund()
    assert NOT_OPEN in ada.post(approval.replace("approvals", "connect"))


def test_a_wrong_state_uses_nothing_up(ada):
    callback = ada.callback(ada.ask_for_login())
    assert NOT_OPEN in ada.get(callback.replace("state=", "state=x"))
    assert INVOICE in ada.get(callback)


def test_a_code_is_useless_without_its_verifier(site, ada):
    connect = ada.ask_for_login()
    callback = ada.callback(connect)
    site.vault("UPDATE logins SET verifier = ? WHERE user = ?", "x" * 64, ada.name)
    assert "Something went wrong" in ada.get(callback)
    assert "Code challenge failed" in site.app.log.read_text()
    assert INVOICE in ada.get(ada.callback(connect))


def test_either_of_two_clicks_on_connect_can_finish(ada):
    connect = ada.ask_for_login()
    first, _ = ada.callback(connect), ada.callback(connect)
    assert INVOICE in ada.get(first)


def test_repeated_callbacks_spend_the_code_once(site, ada):
    callback, spent = ada.callback(ada.ask_for_login()), site.served("POST /token")
    at_once(lambda: requests.get(callback, cookies=ada.session.cookies).raise_for_status())
    assert ada.get(callback).count(INVOICE) == 1
    assert site.served("POST /token") == spent + 1


def test_repeated_clicks_refund_once(site, ada):
    approval, refunds = ada.connect().ask_for_refund(), site.served("POST /refunds")
    replies = at_once(lambda: ada.send(approval, decision="approve"))
    assert {reply.status_code for reply in replies} == {303}
    assert ada.post(approval, decision="approve").count("Refunded $20") == 1
    assert site.served("POST /refunds") == refunds + 1


def test_saying_no(site, ada):
    assert "I have left it" in ada.get(ada.callback(ada.ask_for_login(), "deny"))
    approval, refunds = ada.connect().ask_for_refund(), site.served("POST /refunds")
    assert ada.post(approval, decision="decline").count("I have left it") == 2
    assert NOT_OPEN in ada.post(approval, decision="approve")
    assert site.served("POST /refunds") == refunds


def test_an_approved_call_can_still_ask_for_a_login(site, ada):
    approval = ada.connect().ask_for_refund()
    site.vault("UPDATE tokens SET token = 'revoked-' || token WHERE user = ?", ada.name)
    page = ada.post(approval, decision="approve")
    assert "Refunded $20" in ada.get(ada.callback(action(page, "connect")))


def test_with_an_endpoint_that_fails_after_the_refund(tmp_path):
    outage = [ProviderError("down", 400, "down")]

    def flaky(body):
        if outage and body["messages"][-1]["content"].startswith("Refunded"):
            raise outage.pop()
        return reply(body)

    model = ScriptedModel(flaky)
    with model.serve() as url:
        site = Site(tmp_path, BILLING_MODEL_URL=url, BILLING_MODEL="chosen")
        with site.service, site.app:
            ada = User(site, "ada").connect()
            assert "was interrupted" in ada.post(ada.ask_for_refund(), decision="approve")
            assert "Refunded $20" in ada.post("/retry")
    assert site.served("POST /refunds") == 1
    assert {body["model"] for body in model.requests} == {"chosen"}
    [(token,)] = site.vault("SELECT token FROM tokens")
    assert token not in str(model.requests)


def test_a_second_click_sees_the_first_at_work(tmp_path):
    reached, release = threading.Event(), threading.Event()

    def slow(body):
        if body["messages"][-1]["content"].startswith("Refunded"):
            reached.set()
            release.wait(60)
        return reply(body)

    with ScriptedModel(slow).serve() as url, ThreadPoolExecutor() as threads:
        site = Site(tmp_path, BILLING_MODEL_URL=url)
        with site.service, site.app:
            ada = User(site, "ada").connect()
            approval = ada.ask_for_refund()
            first = threads.submit(ada.post, approval, decision="approve")
            assert reached.wait(60)
            second = ada.post(approval, decision="approve")
            release.set()
            assert "still working" in second
            assert 'http-equiv="refresh"' in second
            assert "Refunded $20" in first.result()
    assert site.served("POST /refunds") == 1
