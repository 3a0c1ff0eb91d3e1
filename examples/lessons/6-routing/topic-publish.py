"""Publishes one message for each routing key, such as kern.critical, with the key as its body.

Usage: python3 topic-publish.py KEY...
"""

import os
import sys

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")

with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    channel.confirm_delivery()
    channel.exchange_declare("events", "topic", durable=True)
    for key in sys.argv[1:]:
        channel.basic_publish("events", routing_key=key, body=key)
