"""The default IAT model, non-centred in NumPyro, as one would write it by hand.

Usage: python iat_numpyro.py TRIALS.npz DRAWS.npy SEED WARMUP DRAWS
Prints the processor seconds that warm-up and sampling took, compilation apart.
"""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import erfc
from numpyro.infer import MCMC, NUTS, init_to_value

numpyro.enable_x64()
WINDOW = (0.2, 5.0)


def density(time, drift, threshold):
    gap = threshold - drift * time
    return threshold / (time * jnp.sqrt(2 * jnp.pi * time)) * jnp.exp(-(gap**2) / (2 * time))


def survival(time, drift, threshold, mirror):
    root = jnp.sqrt(2 * time)
    travel = drift * time
    return (erfc((travel - threshold) / root) - mirror * erfc((travel + threshold) / root)) / 2


def model(data):
    """Coefficients: level and block difference of threshold, drift and non-decision time."""
    n_participants = int(data["participant"].max()) + 1
    fixed = numpyro.sample("fixed", dist.Normal(data["prior_mean"], data["prior_sd"]))
    spread = numpyro.sample("spread", dist.HalfNormal(data["spread_prior"]))
    root = numpyro.sample("root", dist.LKJCholesky(6, 2.0))
    raw = numpyro.sample("raw", dist.Normal().expand([n_participants, 6]))
    own = fixed[:6] + raw @ (spread[:, None] * root).T

    # Arrays of [participant, block, response].
    code = jnp.array([-0.5, 0.5])
    linear = own[:, 0::2, None] + own[:, 1::2, None] * code
    threshold, drift = jnp.exp(linear[:, 0, :, None]), jnp.exp(linear[:, 1, :, None])
    nondecision = 0.03 * jax.nn.softplus(linear[:, 2, :, None] / 0.03)
    asymmetry = (fixed[6] + fixed[7] * code)[:, None] * jnp.array([1.0, -1.0])
    drifts = 2 * drift * jax.nn.sigmoid(asymmetry)
    mirrors = jnp.exp(jnp.minimum(2 * drifts * threshold, 700))
    early, late = (
        survival(jnp.maximum(edge - nondecision, 1e-12), drifts, threshold, mirrors).prod(axis=-1)
        for edge in WINDOW
    )

    cell = (data["participant"], data["block"])
    winner, loser = (*cell, data["response"]), (*cell, 1 - data["response"])
    time = jnp.maximum(data["rt"] - nondecision[..., 0][cell], 1e-12)
    bound = threshold[..., 0][cell]
    race = density(time, drifts[winner], bound) * survival(
        time, drifts[loser], bound, mirrors[loser]
    )
    lapse = jax.nn.sigmoid(fixed[8])
    mixture = (1 - lapse) * race / (early - late + 1e-12)[cell] + lapse / (2 * np.ptp(WINDOW))
    numpyro.factor("trials", jnp.log(mixture).sum())


def main():
    trials, output, seed, warmup, draws = sys.argv[1:]
    data = dict(np.load(trials))
    compiling = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, seconds, **_: compiling.append(seconds * ("/compile/" in event))
    )
    start = {
        "fixed": data["start"],
        "spread": data["spread_prior"] / 2,
        "root": np.eye(6),
        "raw": np.zeros((data["participant"].max() + 1, 6)),
    }
    kernel = NUTS(lambda: model(data), init_strategy=init_to_value(values=start))
    mcmc = MCMC(kernel, num_warmup=int(warmup), num_samples=int(draws), progress_bar=False)
    began = time.process_time()
    mcmc.run(jax.random.key(int(seed)), extra_fields=["num_steps"])
    np.save(output, np.asarray(mcmc.get_samples()["fixed"]))
    print(f"{mcmc.get_extra_fields()['num_steps'].mean():.0f} steps a draw", file=sys.stderr)
    print(time.process_time() - began - sum(compiling))


if __name__ == "__main__":
    main()
