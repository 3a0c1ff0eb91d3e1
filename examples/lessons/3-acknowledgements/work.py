"""Takes SECONDS over each video. Kill it meanwhile, and another worker gets the video, unless --auto-ack is given.

Usage: python3 work.py SECONDS [--auto-ack]
"""

import os
import sys
from contextlib import suppress

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")

SECONDS = float(sys.argv[1]) if len(sys.argv) > 1 else 10
AUTO_ACK = "--auto-ack" in sys.argv


def work(channel, method, properties, body):
    print("Restarted" if method.redelivered else "Started", body.decode())
    channel.connection.sleep(SECONDS)
    print("Finished", body.decode())
    if not AUTO_ACK:
        channel.basic_ack(method.delivery_tag)


with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    channel.queue_declare("videos", durable=True)
    channel.basic_qos(prefetch_count=1)
    channel.basic_consume("videos", work, auto_ack=AUTO_ACK)
    print("Waiting for messages")
    with suppress(KeyboardInterrupt):
        channel.start_consuming()
