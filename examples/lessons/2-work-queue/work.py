"""Does tasks one at a time. Start several of these."""

import os
from contextlib import suppress

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")


def work(channel, method, properties, body):
    name, _, seconds = body.decode().partition(":")
    print("Started", name)
    # Unlike time.sleep, this keeps the heartbeats going.
    channel.connection.sleep(float(seconds or 0))
    print("Finished", name)
    channel.basic_ack(method.delivery_tag)


with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    channel.queue_declare("tasks", durable=True)
    # With prefetch 1, a busy worker is given nothing more.
    channel.basic_qos(prefetch_count=1)
    channel.basic_consume("tasks", work)
    print("Waiting for messages")
    with suppress(KeyboardInterrupt):
        channel.start_consuming()
