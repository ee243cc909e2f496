"""The same assistant in Celery workers. A halt ends the task, and any worker can resume it."""

from celery import Celery

from toolnexus import AlreadyAnswered, Answer, ProviderError, RunBusy, UnknownRequest

from . import assistant

app = Celery("billing")  # reads CELERY_BROKER_URL and CELERY_RESULT_BACKEND


def report(result):
    requests = [request.to_dict() for request in result.pendings]
    return {"status": result.status, "text": result.text, "requests": requests}


@app.task
def ask(user, question):
    return report(assistant.ask(user, question))


# Giving an answer twice is safe, so this task may be redelivered and retried.
@app.task(
    acks_late=True,
    reject_on_worker_lost=True,
    autoretry_for=(RunBusy, ProviderError),
    retry_backoff=True,
    max_retries=12,
)
def answer(user, request_id, ok):
    try:
        return report(assistant.resume(user, Answer(request_id, ok)))
    except (AlreadyAnswered, UnknownRequest):
        return {"status": "not open"}
