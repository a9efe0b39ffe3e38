import numpy as np

from anysampler import Beta, LogNormal, Model, Normal


class Learner(Model):
    """One person, who learns at different rates from wins and from losses, and tends to repeat choices."""

    columns = {"left_pays": float, "right_pays": float, "choice": int}  # choice: 0 left, 1 right
    response = "choice"

    def priors(self, data):
        return {"a_win": Beta(2, 2), "a_loss": Beta(2, 2), "beta": LogNormal(1, 1), "stick": Normal(0, 1)}

    def play(self, p, data, choose):
        """Yield each trial's choice and the log odds of choosing right."""
        left = right = np.full_like(p["beta"], 0.5)
        last = 0
        for trial, pays in enumerate(zip(data["left_pays"], data["right_pays"], strict=True)):
            log_odds = p["beta"] * (right - left) + p["stick"] * last
            choice = choose(trial, log_odds)
            yield choice, log_odds
            rates = [p["a_win"] if pay else p["a_loss"] for pay in pays]
            left = left + (1 - choice) * rates[0] * (pays[0] - left)
            right = right + choice * rates[1] * (pays[1] - right)
            last = 2 * choice - 1

    def log_likelihood(self, p, data):
        trials = self.play(p, data, lambda trial, log_odds: data["choice"][trial])
        return -np.log1p(np.exp(np.hstack([(1 - 2 * choice) * log_odds for choice, log_odds in trials])))

    def simulate(self, p, data, rng):
        trials = self.play(p, data, lambda trial, log_odds: rng.logistic(size=log_odds.shape) < log_odds)
        return np.hstack([choice for choice, _ in trials])
