"""kombu, on the other side of a Redis. The arguments are a URL, a command, and that command's options as JSON."""

import json
import sys
import time
from datetime import datetime, timezone

from kombu import Connection, Exchange, Queue
from kombu.utils.json import dumps


def say(value):
    print(dumps(value), flush=True)


def queue_of(name, exchange="", kind="direct", key="", auto_delete=False):
    return Queue(name, Exchange(exchange, kind), key, auto_delete=auto_delete)


def described(message):
    return {
        "body": message.body,
        "content_type": message.content_type,
        "headers": message.headers,
        "properties": message.properties,
    }


def declare(connection, queues):
    for queue in queues:
        queue_of(**queue)(connection).declare()


def publish(connection, keys, exchange="", kind="direct", body=None, **properties):
    """Publishes one message for each key. Its body is the key, unless one is given."""
    producer = connection.Producer(exchange=Exchange(exchange, kind))
    for key in keys:
        producer.publish(key if body is None else body, routing_key=key, **properties)


def publish_typed(connection, queue):
    headers = {"bytes": b"\xff\x00", "time": datetime(2020, 1, 2, 3, 4, 5, tzinfo=timezone.utc), "huge": 2**63}
    connection.Producer().publish(b"\x00\xfe", routing_key=queue, headers=headers, correlation_id=7, expiration=60)


def drain(connection, queue):
    """Prints and acknowledges all that a queue has."""
    while message := Queue(queue)(connection).get():
        say(described(message))
        message.ack()


def consume(connection, queue, then="ack"):
    """Prints each message, and then acknowledges it, holds it, or replies with its body in capitals."""

    def handle(message):
        say(described(message))
        if then == "reply":
            caller = message.properties
            connection.Producer().publish(
                message.body.upper(), routing_key=caller["reply_to"], correlation_id=caller["correlation_id"]
            )
        if then != "hold":
            message.ack()

    with connection.Consumer(queue_of(**queue), on_message=handle):
        # kombu subscribes to a fanout exchange only when it first waits.
        wait(connection, 0.05)
        say("ready")
        while True:
            wait(connection, 0.1)


def wait(connection, seconds):
    try:
        connection.drain_events(timeout=seconds)
    except TimeoutError:
        pass


def request(connection, queue, body):
    replies = []
    with connection.Consumer(Queue("kombu-replies", auto_delete=True), on_message=replies.append, no_ack=True):
        connection.Producer().publish(body, routing_key=queue, reply_to="kombu-replies", correlation_id="first")
        deadline = time.monotonic() + 30
        while not replies and time.monotonic() < deadline:
            wait(connection, 0.1)
    say(described(replies[0]))


def main(url, command, options):
    options = json.loads(options)
    transport = {"visibility_timeout": options.pop("visibility_timeout", 3600), "unacked_restore_throttle": 1}
    commands = {each.__name__: each for each in [declare, publish, publish_typed, drain, consume, request]}
    with Connection(url, transport_options=transport) as connection:
        commands[command](connection, **options)


main(*sys.argv[1:])
