"""Prints the messages that have all, or any, of the given headers.

Usage: python3 headers-subscribe.py all|any NAME=VALUE...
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
    channel.exchange_declare("documents", "headers", durable=True)
    queue = channel.queue_declare("", exclusive=True).method.queue
    match, *pairs = sys.argv[1:]
    wanted = dict(pair.split("=") for pair in pairs)
    channel.queue_bind(queue, "documents", routing_key="", arguments={"x-match": match, **wanted})
    channel.basic_consume(queue, show)
    print("Waiting for messages")
    with suppress(KeyboardInterrupt):
        channel.start_consuming()
