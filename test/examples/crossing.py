"""Checks the message that lessons.test.ts sent through the SDK, and sends the same from pika."""

import os
from datetime import datetime

import pika

BODY = bytes([0, 255, 206, 10])
PROPERTIES = pika.BasicProperties(
    content_type="application/x-demo",
    content_encoding="identity",
    delivery_mode=2,
    priority=3,
    correlation_id="c-1",
    reply_to="answers",
    expiration="600000",
    message_id="m-1",
    timestamp=1_700_000_000,
    type="demo",
    user_id="guest",
    app_id="lessons",
    headers={
        "text": "größer",
        "count": -7,
        "huge": 2**62 + 1,
        "flag": True,
        "nothing": None,
        "bytes": bytes([255, 0]),
        "when": datetime(2023, 11, 14, 22, 13, 20),
        "nested": {"list": [1, "two", False]},
    },
)

with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
    channel = connection.channel()
    channel.confirm_delivery()
    _, properties, body = channel.basic_get("to-pika", auto_ack=True)
    # Newer versions of pika attach the UTC zone.
    properties.headers["when"] = properties.headers["when"].replace(tzinfo=None)
    assert vars(properties) == vars(PROPERTIES), vars(properties)
    assert body == BODY, body
    channel.basic_publish("", "from-pika", BODY, PROPERTIES)
