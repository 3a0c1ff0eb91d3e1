"""Prints each message that matches any of the patterns, once. * stands for one word, # for any number of words.

Usage: python3 topic-subscribe.py PATTERN...
"""

import os
import sys
from contextlib import suppress

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")


def show(channel, method, properties, body):
    print("Received", body.decode())
    channel.basic_ack(method.delivery_tag)


with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    channel.exchange_declare("events", "topic", durable=True)
    queue = channel.queue_declare("", exclusive=True).method.queue
    for pattern in sys.argv[1:]:
        channel.queue_bind(queue, "events", routing_key=pattern)
    channel.basic_consume(queue, show)
    print("Waiting for messages")
    with suppress(KeyboardInterrupt):
        channel.start_consuming()
