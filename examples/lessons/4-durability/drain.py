"""Takes whatever is in the queue, without declaring it again."""

import os

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")

with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    while True:
        method, properties, body = channel.basic_get("ledger")
        if method is None:
            break
        print("Received", body.decode())
        channel.basic_ack(method.delivery_tag)
