"""Queues each argument as a video to encode.

Usage: python3 send.py NAME...
"""

import os
import sys

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")

with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    channel.confirm_delivery()
    channel.queue_declare("videos", durable=True)
    for task in sys.argv[1:]:
        channel.basic_publish("", "videos", task)
