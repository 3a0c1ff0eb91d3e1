"""Stores each argument. Once it is confirmed, kill -9 of Warren or Redis does not lose it.

Usage: python3 send.py TEXT...
"""

import os
import sys

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")

with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    channel.queue_declare("ledger", durable=True)
    # From here on, basic_publish returns only once the message is on disk.
    channel.confirm_delivery()
    for entry in sys.argv[1:]:
        channel.basic_publish("", "ledger", entry, pika.BasicProperties(delivery_mode=2))
        print("Confirmed", entry)
