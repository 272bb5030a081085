"""kombu's side of the Redis benchmark. The arguments are a URL, a task and a count. It prints the seconds taken."""

import sys
import time

from kombu import Connection, Exchange, Queue

BODY = bytes([7] * 200)
BATCH = 100
PREFETCH = 32
JOBS = Queue("bench.jobs", Exchange("bench.work", "topic"), "job.new")


def publish(connection, count):
    producer = connection.Producer(exchange=JOBS.exchange, routing_key=JOBS.routing_key)
    for _ in range(count):
        producer.publish(BODY)


def publish_batches(connection, count):
    producer = connection.Producer(exchange=JOBS.exchange, routing_key=JOBS.routing_key)
    for _ in range(count // BATCH):
        with producer.batch():
            for _ in range(BATCH):
                producer.publish(BODY)


def consume(connection, count):
    bodies = []

    def handle(message):
        bodies.append(message.body)
        message.ack()

    with connection.Consumer(JOBS, on_message=handle, prefetch_count=PREFETCH):
        while len(bodies) < count:
            connection.drain_events(timeout=10)
        # Cancelling waits for a pop that is still blocked, which is no part of the work.
        return time.perf_counter()


def main(url, task, count):
    work = {each.__name__: each for each in [publish, publish_batches, consume]}[task]
    with Connection(url) as connection:
        JOBS(connection).declare()
        start = time.perf_counter()
        end = work(connection, int(count)) or time.perf_counter()
        print(end - start)


main(*sys.argv[1:])
