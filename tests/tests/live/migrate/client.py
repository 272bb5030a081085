"""An application, written with pika: `client.py URL ROLE OPTIONS`.

It prints `ready`, works until its standard input closes, and prints what it saw as JSON. It connects again after any error.
"""

import contextlib
import json
import select
import sys
import time

import pika

URL, ROLE, OPTIONS = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
seen = {"confirmed": [], "received": [], "refusals": 0, "disconnects": 0, "longest_wait": 0}
counters = {"sent": 0, "announced": False, "served_at": None}


class Stopped(Exception):
    """Standard input has closed."""


def announce():
    if not counters["announced"]:
        counters["announced"] = True
        print("ready", flush=True)


def order():
    """The next line of standard input, `stop` once that is closed, or nothing."""
    if not select.select([sys.stdin], [], [], 0)[0]:
        return None
    return sys.stdin.readline().strip() or "stop"


def send(channel, exchange, key):
    counters["sent"] += 1
    body = f"{OPTIONS['name']}-{counters['sent']}"
    properties = pika.BasicProperties(delivery_mode=2, **OPTIONS.get("properties", {}))
    channel.basic_publish(exchange, key, body, properties)
    return body


def publish(connection):
    channel = connection.channel()
    if OPTIONS.get("transaction"):
        channel.tx_select()
    else:
        channel.confirm_delivery()
    # A channel that has published by name, and stays busy, remembers that it may.
    if "first_by_name" in OPTIONS:
        send(channel, "", OPTIONS["first_by_name"])
    while (command := order()) != "stop":
        announce()
        if command:
            try:
                seen["confirmed"].append(send(channel, "", command))
            finally:
                print("sent", flush=True)
        if OPTIONS.get("silent"):
            connection.sleep(0.01)
            continue
        if "bind" in OPTIONS:
            channel.queue_bind(*OPTIONS["bind"])
        body = send(channel, OPTIONS["exchange"], OPTIONS["key"])
        connection.sleep(OPTIONS.get("pause", 0.005))
        if OPTIONS.get("transaction"):
            channel.tx_commit()
        seen["confirmed"].append(body)


def transact(connection):
    """Stays idle until it is told to, and then keeps its first transaction open for a while."""
    connection.channel().confirm_delivery()
    while (command := order()) != "stop":
        announce()
        connection.sleep(0.01)
        if command:
            channel = connection.channel()
            channel.tx_select()
            body = send(channel, OPTIONS["exchange"], command)
            connection.sleep(0.1)
            print("sent", flush=True)
            connection.sleep(OPTIONS["pause"])
            channel.tx_commit()
            seen["confirmed"].append(body)


def await_queue(connection, queue):
    """Asks on channels of its own, since the answer that a queue is missing closes the channel."""
    while True:
        with contextlib.suppress(pika.exceptions.ChannelClosedByBroker), connection.channel() as probe:
            probe.queue_declare(queue, passive=True)
            return


def consume(connection):
    channel = connection.channel()
    queue = OPTIONS["queue"]

    def on_message(channel, method, _properties, body):
        now = time.monotonic()
        seen["longest_wait"] = max(seen["longest_wait"], now - (counters["served_at"] or now))
        counters["served_at"] = now
        if not OPTIONS.get("hold"):
            time.sleep(OPTIONS.get("pause", 0))
            channel.basic_ack(method.delivery_tag)
            seen["received"].append(body.decode())
        # With a backlog, pika goes from one delivery to the next without returning.
        if order() == "stop":
            raise Stopped

    channel.basic_qos(prefetch_count=OPTIONS.get("prefetch", 10), global_qos=OPTIONS.get("global_qos", False))
    if OPTIONS.get("also_publishes"):
        channel.basic_publish("amq.fanout", "", "")
    while True:
        if "declare" in OPTIONS:
            channel.queue_declare(queue, durable=True, arguments=OPTIONS["declare"])
        if OPTIONS.get("stays_busy"):
            await_queue(connection, queue)
        if "bind" in OPTIONS:
            channel.queue_bind(queue, *OPTIONS["bind"])
        channel.basic_consume(queue, on_message, exclusive=OPTIONS.get("exclusive", False))
        announce()
        while channel.consumer_tags:
            if order() == "stop":
                return
            connection.process_data_events(0.02)
            if OPTIONS.get("stays_busy"):
                channel.basic_publish("amq.fanout", "", "")


while True:
    connection = None
    try:
        connection = pika.BlockingConnection(pika.URLParameters(URL))
        with contextlib.suppress(Stopped):
            {"publish": publish, "transact": transact, "consume": consume}[ROLE](connection)
        connection.close()
        break
    except pika.exceptions.AMQPError as error:
        is_refusal = isinstance(error, (pika.exceptions.AMQPChannelError, pika.exceptions.NackError))
        seen["refusals" if is_refusal else "disconnects"] += 1
        with contextlib.suppress(pika.exceptions.AMQPError):
            if connection and connection.is_open:
                connection.close()
        time.sleep(0.1)
        if order() == "stop":
            break
print(json.dumps(seen))
