"""`sbi` on SLCP, in as many rounds as ours. It reads and writes files in the working folder."""

import sys
import time

import numpy as np
import torch
from sbi import inference
from sbi.utils import BoxUniform

ROUNDS = 5


def slcp(theta):
    x, y, root_x, root_y, link = theta.T[..., None]
    first, second = torch.randn(2, len(x), 4)
    mixed = torch.tanh(link) * first + second / torch.cosh(link)
    return torch.stack([x + root_x**2 * first, y + root_y**2 * mixed], dim=-1).reshape(-1, 8)


torch.set_num_threads(1)
torch.manual_seed(1)
method, simulations = sys.argv[1], int(sys.argv[2])
observed = torch.tensor(np.load("observed.npy"), dtype=torch.float32)
began = time.process_time()
proposal = prior = BoxUniform(torch.full((5,), -3.0), torch.full((5,), 3.0))
trainer = getattr(inference, method)(prior, show_progress_bars=False)
for _ in range(ROUNDS):
    theta = proposal.sample((simulations // ROUNDS,))
    if method == "NPE":
        trainer.append_simulations(theta, slcp(theta), proposal=proposal).train()
        proposal = trainer.build_posterior().set_default_x(observed)
    else:  # many vectorised chains, unthinned, are its quickest way to draw
        trainer.append_simulations(theta, slcp(theta)).train()
        chains = {"num_chains": 100, "warmup_steps": 25, "thin": 1}
        proposal = trainer.build_posterior(mcmc_parameters=chains).set_default_x(observed)
draws = proposal.sample((10_000,)).numpy()
np.savez("peer.npz", draws=draws, seconds=time.process_time() - began)
