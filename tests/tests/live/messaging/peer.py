"""The other side of each pattern, on pika: peer.py ROLE NAME [BODY], with the broker in AMQP_URL."""

import os
import sys

import pika

role, name, *body = sys.argv[1:]
channel = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])).channel()
channel.confirm_delivery()


def show(_channel, _method, properties, body):
    print(f"got {body.decode()} mode={properties.delivery_mode} headers={properties.headers}", flush=True)


def answer(_channel, _method, properties, body):
    channel.basic_publish("", properties.reply_to, body.upper(), pika.BasicProperties(correlation_id=properties.correlation_id))


def consume(queue, callback):
    channel.basic_consume(queue, callback, auto_ack=True)
    print("ready", flush=True)


if role == "publish":
    channel.basic_publish(name, "", body[0])
elif role == "send":
    channel.basic_publish("", name, body[0], mandatory=True)
elif role == "subscribe":
    # Not as Lagomorph would declare it.
    channel.exchange_declare(name, "fanout", durable=False)
    queue = channel.queue_declare("", exclusive=True).method.queue
    channel.queue_bind(queue, name)
    consume(queue, show)
elif role in ("work", "serve"):
    channel.queue_declare(name, durable=True, arguments={"x-max-length": 50})
    consume(name, show if role == "work" else answer)
elif role == "call":
    consume("amq.rabbitmq.reply-to", show)
    channel.basic_publish("", name, body[0], pika.BasicProperties(reply_to="amq.rabbitmq.reply-to"), mandatory=True)
else:
    sys.exit(f"no role {role}")
channel.start_consuming()
