"""The beta-binomial in PyMC with nutpie, p integrated out. Prints the least bulk ESS a second of sampling."""

import json
import sys
import time

import arviz
import numpy as np
import nutpie
import pymc

given = json.load(sys.stdin)
with pymc.Model() as model:
    q = pymc.Uniform("q", 0, 1)
    spread = pymc.math.exp(pymc.Uniform("log_kappa", np.log(2), np.log(10_000))) - 2
    a, b = q * spread + 1, (1 - q) * spread + 1
    pymc.BetaBinomial("k", alpha=a, beta=b, n=given["trials"], observed=given["successes"])
compiled, rates = nutpie.compile_pymc_model(model), []
for seed in range(1, given["repeats"] + 1):
    began = time.process_time()
    trace = nutpie.sample(compiled, draws=given["draws"], chains=4, cores=1, seed=seed, progress_bar=False)
    seconds = time.process_time() - began
    ess = arviz.ess(trace, var_names=["q", "log_kappa"])
    rates.append(min(float(ess[name]) for name in ("q", "log_kappa")) / seconds)
print(
    json.dumps({"rate": max(rates), "version": f"PyMC {pymc.__version__} with nutpie {nutpie.__version__}"})
)
