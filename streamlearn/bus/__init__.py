"""MQTT: a connection that comes back by itself, and the commands that record from and publish to a broker."""
