"""Sends each argument to the queue "hello".

Usage: python3 send.py TEXT...
"""

import os
import sys

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")

with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    channel.confirm_delivery()
    # Both sides declare the queue, so either may start first.
    channel.queue_declare("hello", durable=True)
    for text in sys.argv[1:]:
        # The default exchange, "", routes to the queue that the key names.
        channel.basic_publish(exchange="", routing_key="hello", body=text)
        print("Sent", text)
