"""Adds COUNT messages to the queue "backlog", takes two and acks one. Watch with: mqctl list_queues

Usage: python3 hold.py COUNT
"""

import os
import sys

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")

COUNT = int(sys.argv[1]) if len(sys.argv) > 1 else 100

with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    channel.confirm_delivery()
    channel.queue_declare("backlog", durable=True)
    for n in range(COUNT):
        channel.basic_publish("", "backlog", f"item {n}")
    method, _, _ = channel.basic_get("backlog")
    channel.basic_ack(method.delivery_tag)
    channel.basic_get("backlog")
    ready = channel.queue_declare("backlog", passive=True).method.message_count
    print(f"Holding one message, with {ready} ready")
    try:
        while True:
            connection.sleep(60)
    except KeyboardInterrupt:
        pass  # Closing gives the held message back.
