"""One round of sbi at its default training settings, on given simulations, for several observations."""

import json
import sys
import tempfile
import time
from contextlib import chdir, redirect_stdout

import sbi
import torch
from sbi.inference import NLE, NPE
from sbi.utils import BoxUniform

given = json.load(sys.stdin)
theta, x, observations = (
    torch.tensor(given[it], dtype=torch.float32) for it in ("theta", "x", "observations")
)
prior = BoxUniform(*(sign * given["bound"] * torch.ones(theta.shape[1]) for sign in (-1, 1)))
torch.set_num_threads(1)
torch.manual_seed(1)

with tempfile.TemporaryDirectory() as logs, chdir(logs), redirect_stdout(sys.stderr):
    began = time.process_time()
    method = {"NLE": NLE, "NPE": NPE}[given["method"]](prior, given["flow"], show_progress_bars=False)
    method.append_simulations(theta, x).train()
    posterior = method.build_posterior()
    draws = [posterior.sample((2000,), x=it, show_progress_bars=False).tolist() for it in observations]
    seconds = time.process_time() - began
print(json.dumps({"draws": draws, "seconds": seconds, "version": f"sbi {sbi.__version__}"}))
