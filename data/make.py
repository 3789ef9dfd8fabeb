"""Write the simulated examples in this folder: python data/make.py"""

from pathlib import Path

import numpy as np
import pandas as pd

import hsdt

here = Path(__file__).parent

control = hsdt.simulate_iat(20, ease=-0.5, seed=1)
trained = hsdt.simulate_iat(20, ease=-0.1, seed=2)
trained["participant"] += 20
pd.concat([control, trained]).to_csv(here / "simulated_iat.csv", index=False)
people = pd.DataFrame({"participant": range(1, 41), "group": ["control"] * 20 + ["trained"] * 20})
people["explicit"] = np.random.default_rng(3).integers(-3, 4, len(people))
people.to_csv(here / "simulated_participants.csv", index=False)

topics = [
    hsdt.simulate("uvsd", {"mean": means, "sd": 1.3}, participants=20, ratings=6, seed=seed).assign(
        topic=topic
    )
    for seed, (topic, means) in enumerate({"words": [1.0, 1.6], "faces": [1.2, 1.5]}.items())
]
pd.concat(topics).to_csv(here / "simulated_ratings.csv", index=False)

race = {"threshold": [1.0, 1.4], "drift": 2.6, "drift_error": 1.0, "nondecision": 0.3}
choices = hsdt.simulate("rdm", race, participants=15, trials=80, deadline=1.5)
choices.round({"rt": 3}).to_csv(here / "simulated_choices.csv", index=False)
