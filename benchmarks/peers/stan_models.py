"""The models of user_models.py in Stan. Prints the CPU seconds of 4 default chains, and what they found.

It needs CmdStan, in the folder that CMDSTAN names.
"""

import json
import resource
import sys
import tempfile
from pathlib import Path

import cmdstanpy

REGRESSION = "int K; matrix[K, N] x;"
LEARNER = "array[N, 2] real history;"
LINEAR = (
    REGRESSION,
    "real a; vector[K] b; real<lower=0> sigma;",
    "a ~ normal(0, 10); b ~ normal(0, 10); sigma ~ normal(0, 5); y ~ normal_id_glm(columns, a, b, sigma);",
)
# Each is its further data, its parameters and its model.
PROGRAMS = {
    "linear": LINEAR,
    "collinear": LINEAR,
    "logistic": (
        REGRESSION,
        "vector[K] b;",
        "b ~ normal(0, 2.5); counts ~ bernoulli_logit_glm(columns, 0, b);",
    ),
    "varying_intercepts": (
        "vector[N] x; array[N] int group;",
        "real mu; real<lower=0> tau; real b; vector[10] a;",
        """mu ~ normal(0, 2); tau ~ std_normal(); b ~ std_normal(); a ~ normal(mu, tau);
        vector[N] own;
        for (n in 1:N) own[n] = a[group[n] + 1];
        counts ~ poisson_log(own + b * x);""",
    ),
    "arma": (
        "",
        "real mu; real<lower=-1, upper=1> phi, theta; real<lower=0> sigma;",
        """mu ~ normal(0, 10); sigma ~ normal(0, 2.5);
        vector[N] e; e[1] = 0;
        for (t in 2:N) e[t] = y[t] - mu - phi * y[t - 1] - theta * e[t - 1];
        e[2:] ~ normal(0, sigma);""",
    ),
    "garch": (
        "",
        "real mu; real<lower=0> omega; real<lower=0, upper=1> alpha, beta;",
        """mu ~ std_normal(); omega ~ std_normal();
        vector[N] v; v[1] = 1;
        for (t in 2:N) v[t] = omega + alpha * square(y[t - 1] - mu) + beta * v[t - 1];
        y[2:] ~ normal(mu, sqrt(v[2:]));""",
    ),
    "hidden_markov": (
        "",
        "ordered[2] mu; real<lower=0> sigma; vector<lower=0, upper=1>[2] stay;",
        """mu ~ normal(0, 3); sigma ~ normal(0, 2); stay ~ beta(2, 1);
        matrix[2, N] fits;
        for (k in 1:2) fits[k] = -0.5 * square((y' - mu[k]) / sigma) - log(sigma);
        target += hmm_marginal(fits, [[stay[1], 1 - stay[1]], [1 - stay[2], stay[2]]], [0.5, 0.5]');""",
    ),
    "mixture": (
        "",
        "ordered[3] mu; vector<lower=0>[3] sigma; simplex[3] shares;",
        """mu ~ normal(0, 5); sigma ~ lognormal(0, 0.5); shares ~ dirichlet([2, 2, 2]');
        vector[N] density = rep_vector(1e-300, N);
        for (k in 1:3) density += shares[k] / sigma[k] * exp(-0.5 * square((y - mu[k]) / sigma[k]));
        target += sum(log(density));""",
    ),
    "predator_and_prey": (
        "",
        "vector<lower=0>[4] rates; vector<lower=0>[2] start, sigma;",
        """rates ~ lognormal(log([1, 0.05, 1, 0.05]'), 0.5);
        start ~ lognormal(log(10), 1); sigma ~ lognormal(-1, 1);
        vector[2] u = log(start);
        for (t in 0:80) {
          if (t % 4 == 0) y[{t %/% 4 + 1, t %/% 4 + 22}] ~ normal(u, sigma);
          vector[2] k1 = slope(u, rates), k2 = slope(u + k1 / 8, rates), k3 = slope(u + k2 / 8, rates);
          u += (k1 + 2 * k2 + 2 * k3 + slope(u + k3 / 4, rates)) / 24;
        }""",
    ),
    "delta_rule": (
        LEARNER,
        "real<lower=0, upper=1> alpha; real<lower=0> beta;",
        """beta ~ gamma(2, 0.4);
        vector[2] v = [0.5, 0.5]'; vector[N] lead;
        for (t in 1:N) {
          lead[t] = v[2] - v[1];
          v[counts[t] + 1] += alpha * (history[t, 2] - v[counts[t] + 1]);
        }
        counts ~ bernoulli_logit(beta * lead);""",
    ),
    "sticky_learner": (
        LEARNER,
        "real<lower=0, upper=1> win, loss; real<lower=0> beta; real stick; real<lower=0, upper=1> lapse;",
        """beta ~ lognormal(1, 1); stick ~ std_normal(); lapse ~ beta(1, 9);
        vector[2] v = [0.5, 0.5]'; vector[N] lead;
        for (t in 1:N) {
          lead[t] = beta * (v[2] - v[1]) + stick * (t > 1 ? 2 * y[t - 1] - 1 : 0);
          v[counts[t] + 1] += (history[t, 2] > 0 ? win : loss) * (history[t, 2] - v[counts[t] + 1]);
        }
        counts ~ bernoulli(lapse / 2 + (1 - lapse) * inv_logit(lead));""",
    ),
    "psychometric": (
        "vector[N] x;",
        "real threshold; real<lower=0> slope; real<lower=0, upper=0.1> lapse;",
        """threshold ~ normal(0, 2); slope ~ lognormal(0, 1);
        counts ~ bernoulli(0.5 + (0.5 - lapse) * inv_logit(slope * (x - threshold)));""",
    ),
}
SLOPE = "vector slope(vector u, vector r) { return [r[1] - r[2] * exp(u[2]), r[4] * exp(u[1]) - r[3]]'; }"
# From Stan's random starts a chain sticks in a poor mode, so these start at the priors' medians.
STARTS = {"predator_and_prey": {"rates": [1, 0.05, 1, 0.05], "start": [10, 10], "sigma": [0.37, 0.37]}}


def program(data, parameters, model):
    transposed = "matrix[N, K] columns = x';" * (data == REGRESSION)
    return f"""
        functions {{ {SLOPE * ("slope(u" in model)} }}
        data {{ int N; vector[N] y; {data} }}
        transformed data {{ array[N] int counts = to_int(to_array_1d(y)); {transposed} }}
        parameters {{ {parameters} }}
        model {{ {model} }}"""


def spent():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


given = json.load(sys.stdin)
data = given["inputs"] | {"N": len(given["inputs"]["y"]), "K": len(given["inputs"].get("x", ()))}
with tempfile.TemporaryDirectory() as scratch:
    Path(scratch, "model.stan").write_text(program(*PROGRAMS[given["name"]]))
    began = spent()
    model = cmdstanpy.CmdStanModel(stan_file=Path(scratch, "model.stan"), stanc_options={"O1": True})
    compiled = spent()
    options = {"inits": STARTS.get(given["name"]), "output_dir": scratch, "show_progress": False}
    fit = model.sample(data, chains=4, parallel_chains=1, seed=1, **options)
    seconds, summary = spent() - compiled, fit.summary().drop("lp__")
answer = {"seconds": seconds, "compiling": compiled - began, "version": cmdstanpy.cmdstan_version()}
print(json.dumps(answer | {it: summary[it].tolist() for it in ("Mean", "StdDev", "ESS_bulk")}))
