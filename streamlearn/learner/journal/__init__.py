"""What a stream has accepted, and the models that are taught again from it."""
