"""Publishes one message for each set of headers, such as format=pdf,kind=report, with that text as its body.

Usage: python3 headers-publish.py HEADERS...
"""

import os
import sys

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")

with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    channel.confirm_delivery()
    channel.exchange_declare("documents", "headers", durable=True)
    for text in sys.argv[1:]:
        headers = dict(pair.split("=") for pair in text.split(","))
        channel.basic_publish("documents", "", text, pika.BasicProperties(headers=headers))
