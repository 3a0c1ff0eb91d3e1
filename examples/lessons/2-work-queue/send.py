"""Queues each argument as a task. "report:30" is one that takes 30 seconds.

Usage: python3 send.py NAME[:SECONDS]...
"""

import os
import sys

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")

with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    channel.confirm_delivery()
    channel.queue_declare("tasks", durable=True)
    for task in sys.argv[1:]:
        channel.basic_publish("", "tasks", task)
