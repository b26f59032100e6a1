"""What differs between labels, numbers and distributions. Each module has the same functions.

`pool` combines the advice under any weights, and `forecast` under the rule's. `decide` turns the forecast
into a prediction. `scorable` says whether the outcome has a loss. `judge` fills the experts' losses and
regrets, and returns our loss, expected loss, baseline loss and drift.
"""
