"""Prints the messages of the given severities, such as: warning error

Usage: python3 direct-subscribe.py SEVERITY...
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
    channel.exchange_declare("logs", "direct", durable=True)
    queue = channel.queue_declare("", exclusive=True).method.queue
    for severity in sys.argv[1:]:
        channel.queue_bind(queue, "logs", routing_key=severity)
    channel.basic_consume(queue, show)
    print("Waiting for messages")
    with suppress(KeyboardInterrupt):
        channel.start_consuming()
