"""Whole rounds through the public learner."""


def play_round(learner, round, advice, outcome):
    prediction = learner.predict(round, advice)
    learner.learn(round, outcome)
    return prediction
