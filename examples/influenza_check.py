"""A posterior predictive check of the fit in a store: python influenza_check.py influenza.zarr"""

import sys

from influenza import in_bed, model

import compstat_dist as cs

predicted = cs.simulate(model, given=sys.argv[1], draws=4000, seed=1)
outbreaks = predicted.tree["simulations/in_bed"].values
major = outbreaks[outbreaks.max(axis=1) >= 20]  # one that died out would not have been reported
print(f"{len(major) / len(outbreaks):.0%} of the predicted outbreaks take off. Among those:")
print("day  observed  predicted  share at or below the observed")
for day, (count, counts) in enumerate(zip(in_bed, major.T, strict=True), 1):
    share = (counts <= count).mean()
    flag = "  <- the model misses this day" if min(share, (counts >= count).mean()) < 0.025 else ""
    print(f"{day:3} {count:9} {counts.mean():10.0f} {share:6.3f}{flag}")
