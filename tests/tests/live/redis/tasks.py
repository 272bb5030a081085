"""Celery, on the other side of a Redis. The arguments are a URL, and `work` or `call`."""

import sys

from celery import Celery
from celery.signals import worker_ready

app = Celery(broker=sys.argv[1], backend="rpc://")


@app.task(name="add")
def add(left, right):
    return left + right


@worker_ready.connect
def say_ready(**_):
    print("ready", file=sys.__stdout__, flush=True)


if sys.argv[2] == "work":
    app.worker_main(["--quiet", "worker", "--pool=solo", "--without-mingle", "--without-gossip", "--loglevel=error"])
else:
    print(add.apply_async((20, 22)).get(timeout=30, interval=0.05))
