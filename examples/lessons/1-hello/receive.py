"""Prints what arrives in the queue "hello", until Ctrl-C."""

import os
from contextlib import suppress

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")


def show(channel, method, properties, body):
    print("Received", body.decode())
    channel.basic_ack(method.delivery_tag)


with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel(channel_number=7)  # Any free number will do.
    channel.queue_declare("hello", durable=True)
    channel.basic_consume("hello", show)
    print("Waiting for messages")
    with suppress(KeyboardInterrupt):
        channel.start_consuming()
