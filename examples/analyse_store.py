"""Analyse a stored run of cubic.toml with xarray alone.

compstat run examples/cubic.toml --store cubic.zarr
python examples/analyse_store.py cubic.zarr
"""

import sys

import xarray as xr

tree = xr.open_datatree(sys.argv[1], engine="zarr")
print(f"{tree.attrs['method']}, seed {tree.attrs['seed']}, {tree.attrs['status']}")

t = tree["posterior"]["t"].load()
turn = 2 / 3**0.5  # the cubic turns here, between the modes
print(f"{t.size} draws: mean {t.mean():.4f}, sd {t.std():.4f}")
print(f"mass of the modes: {(t < -turn).mean():.4f}", end=" ")
print(f"{(abs(t) <= turn).mean():.4f} {(t > turn).mean():.4f}")

# Every draw's distance is stored, so a smaller tolerance needs no new simulation.
close = t.where(tree["sample_stats"]["distance"] <= 0.25)
print(f"within 0.25: {int(close.count())} draws, mean {close.mean():.4f}")
