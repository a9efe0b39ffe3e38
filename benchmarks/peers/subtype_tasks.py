"""pySuStaIn's and bebms's side of the subtypes benchmark. Reads a file and its design as JSON."""

import json
import sys
import tempfile
import time

import numpy as np
import pandas as pd

ITERATIONS_RUN = 500


def sustain(path, biomarkers, subtypes, starts):
    """Chains are cut short, as are the 25 starts if asked. Their time is added at the measured rates."""
    from pySuStaIn import ZscoreSustain

    skipped = []

    def from_starts(search):
        def timed(*arguments):
            began, found = time.process_time(), search(*arguments)
            skipped.append((time.process_time() - began) * (25 / starts - 1))
            return found

        return timed

    class Shortened(ZscoreSustain):
        _find_ml = from_starts(ZscoreSustain._find_ml)
        _find_ml_split = from_starts(ZscoreSustain._find_ml_split)
        _find_ml_mixture = from_starts(ZscoreSustain._find_ml_mixture)

        def _optimise_mcmc_settings(self, data, sequences, shares):
            return 1, 0.01

        def _perform_mcmc(self, data, sequences, shares, iterations, *steps):
            began = time.process_time()
            found = super()._perform_mcmc(data, sequences, shares, ITERATIONS_RUN, *steps)
            # Tuning its steps takes three chains of 10,000.
            skipped.append((time.process_time() - began) * ((iterations + 30_000) / ITERATIONS_RUN - 1))
            self.best = np.atleast_3d(found[0])[:, :, 0]
            return found

    count = len(biomarkers)
    design = pd.read_csv(path)[biomarkers].to_numpy(), np.tile([1, 2, 3], (count, 1)), np.full(count, 5)
    with tempfile.TemporaryDirectory() as out:
        began = time.process_time()
        model = Shortened(*design, biomarkers, starts, subtypes, 100_000, out, "cohort", False, 1)
        model.run_sustain_algorithm()
        seconds = time.process_time() - began + sum(skipped)
    return {"seconds": seconds, "orders": [[biomarkers[int(it) % count] for it in own] for own in model.best]}


def bebms(path, biomarkers, subtypes):
    """10,000 iterations, after a short run that compiles."""
    from bebms import run_bebms

    with tempfile.TemporaryDirectory() as out:
        for iterations in (20, 10_000):
            began = time.process_time()
            found = run_bebms(path, subtypes, output_dir=out, n_iter=iterations, burn_in=iterations // 20)
    orders = [[biomarkers[it] for it in own] for own in np.argsort(found[3])]
    return {"seconds": time.process_time() - began, "orders": orders}


given = json.load(sys.stdin)
print("\n" + json.dumps({"pySuStaIn": sustain, "bebms": bebms}[given.pop("name")](**given)))
