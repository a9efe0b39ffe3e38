"""Models as users write them, in plain numpy, each with simulated data. `default_fits.py` times them."""

import inspect

import numpy as np
from scipy.special import gammaln

from anysampler import Beta, Dirichlet, Gamma, HalfNormal, LogNormal, Model, Normal, Ordered, Uniform


def normal(y, mean, sd):
    return -0.5 * ((y - mean) / sd) ** 2 - np.log(sd)


def bernoulli(y, log_odds):
    return -np.logaddexp(0, (1 - 2 * y) * log_odds)


def study(y, log_likelihood, **priors):
    """A model and its table. The predictors are in the function's closure."""

    class Users(Model):
        columns = {"y": float}

        def inputs(self):
            found = inspect.getclosurevars(log_likelihood).nonlocals
            arrays = {name: np.array(it) for name, it in found.items() if not callable(it)}
            return {name: it.tolist() for name, it in arrays.items()} | {
                "y": np.ravel(found.get("y", y)).astype(float).tolist()
            }

        def priors(self, data):
            return priors

        def log_likelihood(self, p, data):
            return log_likelihood(p)

    return Users(), {"y": np.asarray(y, float)}


def linear(rng, rows=200, predictors=3, shared=0.0):
    x = (1 - shared) ** 0.5 * rng.normal(size=(predictors, rows)) + shared**0.5 * rng.normal(size=rows)
    y = rng.normal(1 + rng.normal(size=predictors) @ x, 1.5)
    priors = {"a": Normal(0, 10), "b": Normal(0, 10, shape=predictors), "sigma": HalfNormal(5)}
    return study(y, lambda p: normal(y, p["a"] + p["b"] @ x, p["sigma"]), **priors)


def collinear(rng):
    return linear(rng, rows=5000, predictors=24, shared=0.95)


def logistic(rng):
    x = np.vstack([np.ones(500), rng.normal(size=(7, 500))])
    y = rng.logistic(size=500) < rng.normal(size=8) @ x
    return study(y, lambda p: bernoulli(y, p["b"] @ x), b=Normal(0, 2.5, shape=8))


def varying_intercepts(rng):
    group, x = np.arange(120) % 10, rng.normal(size=120)
    y = rng.poisson(np.exp(rng.normal(1, 0.5, 10)[group] + 0.3 * x))

    def log_likelihood(p):
        log_rate = p["a"][:, group] + p["b"] * x
        return y * log_rate - np.exp(log_rate)

    priors = {"mu": Normal(0, 2), "tau": HalfNormal(1), "b": Normal()}
    return study(y, log_likelihood, **priors, a=lambda p: Normal(p["mu"], p["tau"], shape=10))


def arma(rng):
    noise, y = rng.normal(0, 0.5, 200), np.zeros(200)
    for t in range(1, 200):
        y[t] = 0.2 + 0.7 * y[t - 1] + noise[t] + 0.3 * noise[t - 1]

    def log_likelihood(p):
        error, total = 0, 0
        for t in range(1, len(y)):
            error = y[t] - p["mu"] - p["phi"] * y[t - 1] - p["theta"] * error
            total += normal(error, 0, p["sigma"])
        return total

    priors = {"mu": Normal(0, 10), "phi": Uniform(-1, 1), "theta": Uniform(-1, 1), "sigma": HalfNormal(2.5)}
    return study(y, log_likelihood, **priors)


def garch(rng):
    y, variance = np.zeros(300), 1.0
    for t in range(1, 300):
        variance = 0.2 + 0.3 * y[t - 1] ** 2 + 0.5 * variance
        y[t] = rng.normal(0, variance**0.5)

    def log_likelihood(p):
        variance, total = 1.0, 0
        for t in range(1, len(y)):
            variance = p["omega"] + p["alpha"] * (y[t - 1] - p["mu"]) ** 2 + p["beta"] * variance
            total += normal(y[t], p["mu"], np.sqrt(variance))
        return total

    return study(y, log_likelihood, mu=Normal(), omega=HalfNormal(1), alpha=Uniform(), beta=Uniform())


def hidden_markov(rng):
    y = rng.normal(np.array([-1, 1.5])[np.cumsum(rng.random(200) < 0.1) % 2], 0.8)

    def log_likelihood(p):
        first, total = 0.5, 0
        for seen in y:
            density = np.exp(normal(seen, p["mu"], p["sigma"])) + 1e-300
            one, other = first * density[:, 0], (1 - first) * density[:, 1]
            total += np.log(one + other)
            first = (one * p["stay"][:, 0] + other * (1 - p["stay"][:, 1])) / (one + other)
        return total

    priors = {"mu": Ordered(Normal(0, 3), shape=2), "sigma": HalfNormal(2), "stay": Beta(2, 1, shape=2)}
    return study(y, log_likelihood, **priors)


def mixture(rng):
    y = rng.normal(rng.choice([-3, 0, 4], 200, p=[0.3, 0.5, 0.2]), 0.9)

    def log_likelihood(p):
        parts = normal(y, p["mu"][:, :, None], p["sigma"][:, :, None])
        return np.log((p["shares"][:, :, None] * np.exp(parts)).sum(axis=1) + 1e-300)

    priors = {"mu": Ordered(Normal(0, 5), shape=3), "sigma": LogNormal(0, 0.5, shape=3)}
    return study(y, log_likelihood, **priors, shares=Dirichlet([2, 2, 2]))


def predator_and_prey(rng):
    """Lotka and Volterra's equations, by Runge-Kutta steps of a quarter of a year."""

    def log_numbers(rates, start):
        def slope(u):
            return np.stack([rates[0] - rates[1] * np.exp(u[1]), rates[3] * np.exp(u[0]) - rates[2]])

        path, h = [np.log(start)], 0.25
        for _ in range(80):
            k1 = slope(u := path[-1])
            k2 = slope(u + h / 2 * k1)
            k3 = slope(u + h / 2 * k2)
            path.append(u + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(u + h * k3)))
        return np.array(path[::4]).T

    y = rng.normal(log_numbers(np.array([0.55, 0.028, 0.8, 0.024]), np.array([33.0, 6])), 0.25)

    def log_likelihood(p):
        terms = normal(y, log_numbers(p["rates"].T, p["start"].T), p["sigma"][:, :, None])
        return np.nan_to_num(terms.sum(axis=1), nan=-np.inf)

    priors = {
        "rates": LogNormal(np.log([1, 0.05, 1, 0.05]), 0.5),
        "start": LogNormal(np.log(10), 1, shape=2),
        "sigma": LogNormal(-1, 1, shape=2),
    }
    return study(y[0], log_likelihood, **priors)


def bandit(rng, trials=200):
    """The choices and rewards of a delta-rule learner, whose better arm changes every 40 trials."""
    values, history = np.full(2, 0.5), []
    for t in range(trials):
        choice = int(rng.logistic() < 4 * (values[1] - values[0]))
        reward = float(rng.random() < (0.8 if choice == t // 40 % 2 else 0.2))
        values[choice] += 0.3 * (reward - values[choice])
        history.append((choice, reward))
    return history


def delta_rule(rng):
    history = bandit(rng)

    def log_likelihood(p):
        values, total = [0.5, 0.5], 0
        for choice, reward in history:
            total += bernoulli(choice, p["beta"] * (values[1] - values[0]))
            values[choice] += p["alpha"] * (reward - values[choice])
        return total

    return study([it[0] for it in history], log_likelihood, alpha=Beta(1, 1), beta=Gamma(2, 0.4))


def sticky_learner(rng):
    """Two learning rates, a pull to repeat, and lapses."""
    history = bandit(rng)

    def log_likelihood(p):
        values, last, total = [0.5, 0.5], 0, 0
        for choice, reward in history:
            log_odds = (2 * choice - 1) * (p["beta"] * (values[1] - values[0]) + p["stick"] * last)
            total += np.log(p["lapse"] / 2 + (1 - p["lapse"]) / (1 + np.exp(-log_odds)))
            values[choice] += p["win" if reward else "loss"] * (reward - values[choice])
            last = 2 * choice - 1
        return total

    priors = {"win": Beta(1, 1), "loss": Beta(1, 1), "beta": LogNormal(1, 1), "stick": Normal()}
    return study([it[0] for it in history], log_likelihood, **priors, lapse=Beta(1, 9))


def psychometric(rng):
    x = rng.uniform(-3, 3, 300)
    y = rng.random(300) < 0.5 + 0.47 / (1 + np.exp(-2 * (x - 0.4)))

    def log_likelihood(p):
        right = 0.5 + (0.5 - p["lapse"]) / (1 + np.exp(-p["slope"] * (x - p["threshold"])))
        return np.log(np.where(y, right, 1 - right))

    return study(y, log_likelihood, threshold=Normal(0, 2), slope=LogNormal(), lapse=Uniform(0, 0.1))


def robust(rng):
    x = rng.normal(size=(2, 300))
    y = 1 + np.array([2, -1]) @ x + 0.7 * rng.standard_t(3, 300)

    def log_likelihood(p):
        nu, errors = p["nu"], (y - p["a"] - p["b"] @ x) / p["sigma"]
        constant = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(p["sigma"] * nu**0.5)
        return constant - (nu + 1) / 2 * np.log1p(errors**2 / nu)

    priors = {"a": Normal(0, 10), "b": Normal(0, 10, shape=2), "sigma": HalfNormal(5), "nu": Gamma(2, 0.1)}
    return study(y, log_likelihood, **priors)


def few_rows(rng):
    return linear(rng, rows=150, predictors=15, shared=0.9)


def growth_curve(rng):
    t = np.linspace(0, 20, 60)
    y = rng.normal(10 / (1 + np.exp(-0.6 * (t - 9))), 0.6)

    def log_likelihood(p):
        return normal(y, p["top"] / (1 + np.exp(-p["rate"] * (t - p["middle"]))), p["sigma"])

    priors = {"top": LogNormal(2, 1), "rate": LogNormal(), "middle": Normal(10, 10), "sigma": HalfNormal(2)}
    return study(y, log_likelihood, **priors)


def local_level(rng):
    """A random walk seen through noise, by Kalman's filter."""
    y = rng.normal(np.cumsum(rng.normal(0, 0.3, 150)), 1)

    def log_likelihood(p):
        mean, variance, terms = 0, 100, []
        for seen in y:
            total = variance + p["noise"] ** 2
            terms.append(normal(seen, mean, np.sqrt(total)))
            mean, variance = mean + variance / total * (seen - mean), variance * (1 - variance / total)
            variance += p["drift"] ** 2
        return np.hstack(terms)

    return study(y, log_likelihood, noise=HalfNormal(3), drift=HalfNormal(3))


def epidemic(rng):
    """New cases of an SIR model, by Euler's steps of a day."""

    def cases(beta, gamma, infected):
        susceptible, new = 1 - infected, []
        for _ in range(100):
            new.append(beta * susceptible * infected)
            susceptible, infected = susceptible - new[-1], infected * (1 - gamma) + new[-1]
        return np.maximum(1e4 * np.hstack(new), 1e-9)

    y = rng.poisson(0.6 * cases(0.35, 0.15, 1e-3))

    def log_likelihood(p):
        rate = p["reported"] * cases(p["beta"], p["gamma"], p["infected"])
        return y * np.log(rate) - rate

    priors = {"beta": Uniform(), "gamma": Uniform(), "infected": Beta(1, 300), "reported": Beta(2, 2)}
    return study(y, log_likelihood, **priors)


MODELS = [
    linear,
    collinear,
    logistic,
    varying_intercepts,
    arma,
    garch,
    hidden_markov,
    mixture,
    predator_and_prey,
    delta_rule,
    sticky_learner,
    psychometric,
]
HELD_BACK = [robust, few_rows, growth_curve, local_level, epidemic]
"""These were written after the short cut and the search had been tuned on the others."""
