"""Asks a node's address for the brokers, and then produces and consumes through the one that is advertised."""

import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

node, authority = sys.argv[1:]
tls = {"security.protocol": "ssl", "ssl.ca.location": authority}

# No certificate names the node's address, so the name is checked only from the second connection on.
first = AdminClient({**tls, "bootstrap.servers": node, "ssl.endpoint.identification.algorithm": "none"})
(broker,) = first.list_topics(timeout=20).brokers.values()
advertised = f"{broker.host}:{broker.port}"
print("advertised", advertised)

settings = {**tls, "bootstrap.servers": advertised}
admin = AdminClient(settings)
admin.create_topics([NewTopic("events", 1, 1)])["events"].result(20)
producer = Producer(settings)
producer.produce("events", b"hello")
assert producer.flush(20) == 0
consumer = Consumer({**settings, "group.id": "test", "enable.auto.commit": False})
consumer.assign([TopicPartition("events", 0, OFFSET_BEGINNING)])
print("consumed", consumer.poll(20).value().decode())
