"""Clients that behave well or badly, until they are killed: clients.py AMQP_URL VHOST ROLE:QUEUE..."""

import sys
import threading
import time
from urllib.parse import quote

import pika

URL, VHOST, *PARTS = sys.argv[1:]


def connect():
    return pika.BlockingConnection(pika.URLParameters(f"{URL}/{quote(VHOST, safe='')}"))


def consume(queue, handle, prefetch=1, arguments=None):
    channel = connect().channel()
    channel.basic_qos(prefetch_count=prefetch)
    channel.basic_consume(queue, lambda _, delivery, *__: handle(channel, delivery.delivery_tag), arguments=arguments)
    channel.start_consuming()


def work_for(seconds):
    def handle(channel, tag):
        time.sleep(seconds)
        channel.basic_ack(tag)

    return handle


def requeue(channel, tag):
    time.sleep(0.02)
    channel.basic_nack(tag, requeue=True)


def reject(channel, tag):
    time.sleep(0.06)
    channel.basic_nack(tag, requeue=False)


def publish(exchange, key):
    channel = connect().channel()
    while True:
        channel.basic_publish(exchange, key, b"x")
        time.sleep(0.05)


def poll(queue):
    channel = connect().channel()
    while True:
        channel.basic_get(queue, auto_ack=True)
        time.sleep(3)


def connect_for_each(queue):
    while True:
        with connect() as connection:
            connection.channel().basic_publish("", queue, b"x")
        time.sleep(0.05)


def open_a_channel_for_each(queue):
    connection = connect()
    while True:
        with connection.channel() as channel:
            channel.basic_publish("", queue, b"x")
        time.sleep(0.05)


ROLES = {
    "work": lambda queue: consume(queue, work_for(0), prefetch=10),
    "crawl": lambda queue: consume(queue, work_for(6)),
    "hang": lambda queue: consume(queue, lambda *_: None, prefetch=3),
    "read": lambda queue: consume(queue, lambda *_: None, prefetch=3, arguments={"x-stream-offset": "first"}),
    "requeue": lambda queue: consume(queue, requeue),
    "reject": lambda queue: consume(queue, reject),
    "poll": poll,
    "publish": lambda queue: publish("", queue),
    "misroute": lambda exchange: publish(exchange, "nobody.listens"),
    "reconnect": connect_for_each,
    "reopen": open_a_channel_for_each,
}

for part in PARTS:
    role, name = part.split(":", 1)
    threading.Thread(target=ROLES[role], args=[name]).start()
