import numpy as np

from anysampler import Beta, Gamma, Model


class RescorlaWagner(Model):
    """Choices between two options, whose values move a share `alpha` towards each reward.

    The loop runs over trials. Every line inside it handles the whole batch of draws at once.
    """

    columns = {"left_pays": float, "right_pays": float, "choice": int}  # choice: 0 left, 1 right
    response = "choice"

    def priors(self, data):
        return {"alpha": Beta(2, 2), "beta": Gamma(2, 0.4)}

    def play(self, p, data, choose):
        """Yield each trial's choice and the log odds of choosing right."""
        left = right = np.zeros_like(p["alpha"])
        for trial, (left_pays, right_pays) in enumerate(
            zip(data["left_pays"], data["right_pays"], strict=True)
        ):
            log_odds = p["beta"] * (right - left)
            choice = choose(trial, log_odds)
            yield choice, log_odds
            left = left + (1 - choice) * p["alpha"] * (left_pays - left)
            right = right + choice * p["alpha"] * (right_pays - right)

    def log_likelihood(self, p, data):
        trials = self.play(p, data, lambda trial, log_odds: data["choice"][trial])
        return -np.log1p(np.exp(np.hstack([(1 - 2 * choice) * log_odds for choice, log_odds in trials])))

    def simulate(self, p, data, rng):
        trials = self.play(p, data, lambda trial, log_odds: rng.logistic(size=log_odds.shape) < log_odds)
        return np.hstack([choice for choice, _ in trials])

    def summaries(self, y, data):
        """How strongly a choice follows the wins and losses of 1, 2, 4 and 8 trials ago."""
        side = 2 * y - 1
        outcome = side * (2 * np.where(y == 1, data["right_pays"], data["left_pays"]) - 1)
        lags = [(side[:, lag:] * outcome[:, :-lag]).mean(axis=1) for lag in (1, 2, 4, 8)]
        return np.column_stack([*lags, (side[:, 1:] * side[:, :-1]).mean(axis=1)])
