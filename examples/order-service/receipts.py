"""Prints a receipt for each charged order. An ordinary RabbitMQ client."""

import json
import os
from contextlib import suppress

import pika


def print_receipt(channel, method, properties, body):
    order = json.loads(body)
    print(f"{order['customer']} paid {order['cents']}", flush=True)
    channel.basic_ack(method.delivery_tag)


with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
    channel = connection.channel()
    channel.basic_qos(prefetch_count=100)
    channel.basic_consume("receipts", print_receipt)
    print("ready", flush=True)
    with suppress(KeyboardInterrupt):
        channel.start_consuming()
