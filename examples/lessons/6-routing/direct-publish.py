"""Publishes one message for each severity, with the severity as its routing key and its body.

Usage: python3 direct-publish.py SEVERITY...
"""

import os
import sys

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")

with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    channel.confirm_delivery()
    channel.exchange_declare("logs", "direct", durable=True)
    for severity in sys.argv[1:]:
        channel.basic_publish("logs", routing_key=severity, body=severity)
