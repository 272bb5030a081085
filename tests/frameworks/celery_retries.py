"""A Celery worker on quorum queues, whose one task fails until its retries are spent. The broker is in AMQP_URL."""

import os

from celery import Celery, signals

app = Celery("shop", broker=os.environ["AMQP_URL"])
app.conf.update(
    task_default_queue_type="quorum",
    # With the default, a direct exchange, a retry waits in the worker and not in the broker.
    task_default_exchange_type="topic",
    broker_transport_options={"confirm_publish": True},
    worker_redirect_stdouts=False,
)


@app.task(autoretry_for=(RuntimeError,), max_retries=2, retry_backoff=True, retry_jitter=False, acks_late=True)
def charge() -> None:
    print("attempt", flush=True)
    raise RuntimeError("The card was declined.")


@signals.worker_ready.connect
def send_one(**_: object) -> None:
    charge.delay()


@signals.task_failure.connect
def report(**_: object) -> None:
    print("gave up", flush=True)


# The default name holds that of the machine, and ends up in a queue's.
app.worker_main(["worker", "--pool=solo", "--loglevel=error", "--hostname=celery@worker"])
