"""What a stream keeps of its past for the charts. Nothing is learnt from it."""
