"""A Dramatiq worker whose one message fails until it is dead-lettered. The broker is in AMQP_URL."""

import os
import signal
import time

import dramatiq
from dramatiq.brokers.rabbitmq import RabbitmqBroker

broker = RabbitmqBroker(url=os.environ["AMQP_URL"], confirm_delivery=True)
dramatiq.set_broker(broker)


@dramatiq.actor(max_retries=2, min_backoff=500)
def charge() -> None:
    print("attempt", flush=True)
    raise RuntimeError("The card was declined.")


dramatiq.Worker(broker, worker_threads=1).start()
charge.send()
while broker.get_queue_message_counts(charge.queue_name)[2] == 0:
    time.sleep(0.2)
print("gave up", flush=True)
signal.pause()
