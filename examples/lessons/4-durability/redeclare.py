"""Declares the queue of send.py with other settings, which is refused."""

import os

import pika

URL = os.environ.get("AMQP_URL", "amqp://127.0.0.1:5672")

with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
    channel = connection.channel()
    try:
        channel.queue_declare("ledger", durable=False)
    except pika.exceptions.ChannelClosedByBroker as error:
        print("Refused", error.reply_code, error.reply_text)
