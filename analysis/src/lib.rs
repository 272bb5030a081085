//! Where every message goes in a RabbitMQ topology.
