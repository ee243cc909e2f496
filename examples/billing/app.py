"""The pages. No request waits for a person: a run halts, and a later request resumes it."""

import re
import time

from authlib.common.errors import AuthlibBaseError
from flask import Flask, abort, flash, g, redirect, render_template, request, session
from flask_wtf import CSRFProtect
from requests import RequestException

from toolnexus import Answer, ResumeError, RunBusy, ToolnexusError, UnknownRequest

from . import assistant, oauth, vault
from .settings import APP_URL

app = Flask(__name__)
app.config.update(
    SECRET_KEY=vault.COOKIE_KEY,
    SESSION_COOKIE_SAMESITE="Lax",  # "Strict" would keep the cookie from the callback
    SESSION_COOKIE_SECURE=APP_URL.startswith("https:"),
    WTF_CSRF_TIME_LIMIT=None,  # an approval may sit on a page for hours
    MAX_CONTENT_LENGTH=64_000,
)
CSRFProtect(app)


@app.before_request
def load_user():
    g.user = session.get("user")
    g.run = g.user and assistant.run_of(g.user)
    if g.user or request.endpoint in ("sign_in", "static"):
        return None
    return render_template("sign_in.html"), 200 if request.path == "/" else 403


@app.post("/sign-in")
def sign_in():
    """A stand-in that believes any name. Put your own authentication here."""
    name = request.form["name"].strip().lower()
    if not re.fullmatch("[a-z0-9]{1,32}", name):  # it becomes a conversation id
        abort(400, "A name is 1 to 32 letters and digits.")
    session.clear()
    session["user"] = name
    return redirect("/", 303)


@app.context_processor
def open_requests():
    return {"approvals": waiting("approval"), "logins": waiting("authorization")}


def waiting(kind):
    return [asked for asked in g.run.requests if asked["kind"] == kind] if g.run else []


@app.get("/")
def chat():
    messages = assistant.client.store.get(g.user) or []
    working = g.run and g.run.lease_until > time.time()
    return render_template("chat.html", messages=messages, working=working)


@app.post("/ask")
def ask():
    return after(assistant.ask(g.user, request.form["question"]))


@app.post("/connect/<request_id>")
def connect(request_id):
    if request_id not in [login["id"] for login in waiting("authorization")]:
        raise UnknownRequest("this user has no such login request")
    return redirect(oauth.begin(g.user, request_id), 303)


@app.get("/callback")
def callback():
    code = request.args.get("code")  # absent if the user said no
    request_id = oauth.finish(g.user, request.args["state"], code)
    if request_id is None:
        raise UnknownRequest("this user has no such login under way")
    return after(assistant.resume(g.user, Answer(request_id, ok=bool(code))))


@app.get("/approvals")
def approvals():
    return render_template("approvals.html")


@app.post("/approvals/<request_id>")
def decide(request_id):
    approved = request.form["decision"] == "approve"
    return after(assistant.resume(g.user, Answer(request_id, ok=approved)))


@app.post("/retry")
def retry():
    """Take over a run whose worker failed or died. Finished calls do not run again."""
    return after(assistant.resume(g.user))


def after(result):
    if result.status == "incomplete":
        flash("The assistant reached a limit before it had finished.")
    return redirect("/", 303)


@app.errorhandler(ResumeError)
def refused(error):
    """A second click and another user's request look alike, and change nothing."""
    busy = isinstance(error, RunBusy)
    flash("The assistant is still working." if busy else "That request is not open.")
    return redirect("/", 303)


@app.errorhandler(ToolnexusError)
@app.errorhandler(AuthlibBaseError)
@app.errorhandler(RequestException)
def failed(error):
    app.logger.error("%s failed", request.endpoint, exc_info=error)
    flash("Something went wrong. Please try again.")
    return redirect("/", 303)


@app.after_request
def protect(response):
    # No script runs, and no other site can frame the Approve button.
    policy = "default-src 'none'; style-src 'self'; frame-ancestors 'none'"
    response.headers["Content-Security-Policy"] = policy
    return response
