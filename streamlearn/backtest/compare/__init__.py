"""`streamlearn compare`: every rule that fits, as jobs for this machine or a cluster, and their ranking."""
