"""Consumes from queues, each given as QUEUE:HABIT, and prints the reason when the broker closes the connection."""

import sys
import time

import pika

url, name, *subscriptions = sys.argv[1:]
parameters = pika.URLParameters(url)
parameters.client_properties = {"connection_name": name}
channel = pika.BlockingConnection(parameters).channel()
channel.basic_qos(prefetch_count=1)


def handler(habit):
    def handle(channel, method, _properties, _body):
        time.sleep({"slow": 7}.get(habit, 0.02))
        if habit == "requeue":
            channel.basic_nack(method.delivery_tag)
        elif habit != "hold":
            channel.basic_ack(method.delivery_tag)

    return handle


for subscription in subscriptions:
    queue, habit = subscription.split(":")
    if habit == "own":
        channel.queue_declare(queue, exclusive=True)
        channel.basic_publish("", queue, b"reply")
    else:
        channel.basic_consume(queue, handler(habit))
print("ready", flush=True)
try:
    channel.start_consuming()
except pika.exceptions.ConnectionClosedByBroker as closed:
    print("closed:", closed.reply_text, flush=True)
