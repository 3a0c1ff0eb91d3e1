"""Publishes each argument to all who are subscribed at that moment.

Usage: python3 publish.py TEXT...
"""

import os
import sys

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")

with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    channel.confirm_delivery()
    channel.exchange_declare("news", "fanout", durable=True)
    for text in sys.argv[1:]:
        channel.basic_publish("news", "", text)
