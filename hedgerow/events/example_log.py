"""The order log of `hedgerow demo churn`: a made-up shop with seasons, and customers who fade."""

from datetime import date

import numpy as np
import pandas as pd

_DAYS = 900


def order_log(until: date, customers: int = 1_200, seed: int = 0) -> pd.DataFrame:
    """Up to the day before `until`. A customer who fades orders less often, spends less and needs coupons."""
    rng = np.random.default_rng(seed)
    days, age = pd.date_range(end=until, periods=_DAYS + 1)[:-1], np.arange(_DAYS)
    joins = rng.uniform(-0.3 * _DAYS, _DAYS, (customers, 1))
    fades = joins + rng.exponential(450, (customers, 1))
    keen = np.exp(-np.maximum(age - fades, 0) / 60) * (age >= joins)
    season = 1 + 0.25 * np.cos(2 * np.pi * (days.day_of_year.to_numpy() - 345) / 365)
    rate = rng.gamma(3, 1 / 75, (customers, 1)) * keen * season * np.where(days.day_of_week >= 5, 1.3, 0.9)
    day, who = np.nonzero((rng.random(rate.shape) < rate).T)
    warmth, usual = keen[who, day], rng.lognormal(3.6, 0.4, customers)[who]
    return pd.DataFrame(
        {
            "order_id": np.arange(100_001, 100_001 + len(who)),
            "customer": [f"C{number:04d}" for number in who],
            "ordered": days[day].strftime("%Y-%m-%d"),
            "amount": (usual * (0.4 + 0.6 * warmth) * rng.lognormal(0, 0.25, len(who))).round(2),
            "channel": rng.choice(["web", "app", "shop"], len(who), p=[0.5, 0.3, 0.2]),
            "coupon": np.where(rng.random(len(who)) < 0.6 - 0.45 * warmth, "yes", "no"),
        }
    )
