"""Prints the news that is published while it runs."""

import os
from contextlib import suppress

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")


def show(channel, method, properties, body):
    print("Received", body.decode())
    channel.basic_ack(method.delivery_tag)


with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    channel.exchange_declare("news", "fanout", durable=True)
    # Warren names the queue, and deletes it when this connection ends.
    queue = channel.queue_declare("", exclusive=True).method.queue
    channel.queue_bind(queue, "news")
    channel.basic_consume(queue, show)
    print("Waiting for messages")
    with suppress(KeyboardInterrupt):
        channel.start_consuming()
