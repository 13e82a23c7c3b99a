"""A synthetic table with the columns of ProPublica's two-year file."""

import numpy as np
import pandas as pd


def make_two_year_table(row_count):
    """Return a table whose largest group has the most priors. Only priors affect the outcome."""
    rng = np.random.default_rng(2016)
    race = rng.choice(["African-American", "Caucasian", "Other"], row_count, p=[0.55, 0.44, 0.01])
    priors = rng.poisson(np.where(race == "African-American", 3.5, 2))
    return pd.DataFrame(
        {
            "race": race,
            "sex": rng.choice(["Female", "Male"], row_count),
            "age": rng.integers(20, 30, row_count),
            "priors_count": priors,
            "juv_fel_count": rng.poisson(0.1, row_count),
            "juv_misd_count": rng.poisson(0.1, row_count),
            "juv_other_count": rng.poisson(0.1, row_count),
            "c_charge_degree": rng.choice(["F", "M"], row_count),
            **dict.fromkeys(["decile_score", "v_decile_score"], np.minimum(priors + 1, 10)),
            "duration": rng.integers(1, 900, row_count),
            "event": rng.integers(0, 2, row_count),
            "two_year_recid": rng.random(row_count) < 1 / (1 + np.exp(2 - 0.7 * priors)),
            "screened_early": rng.random(row_count) < 0.9,
        }
    )
