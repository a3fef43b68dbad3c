"""Made-up tables whose right answers are known."""

import numpy as np
import pandas as pd


def homes(count, seed=0):
    """A table with every kind of column, and prices. They follow area and district, with uneven noise."""
    rng = np.random.default_rng(seed)
    area, district = rng.uniform(30, 200, count), rng.integers(0, 3, count)
    words = np.array(["quiet", "bright", "large", "old", "new", "garden", "view", "cellar"])
    frame = pd.DataFrame(
        {
            "home_id": 1000 + 7 * np.arange(count),
            "area": area,
            "district": np.array(["north", "south", "centre"], object)[district],
            "age": np.where(rng.random(count) < 0.1, np.nan, rng.integers(0, 80, count)),
            "lift": rng.random(count) < 0.5,
            "listed": np.datetime64("2020-01-01") + rng.integers(0, 1500, count).astype("timedelta64[D]"),
            "country": "here",
            "blurb": [" ".join(each) for each in rng.choice(words, (count, 6))],
        }
    )
    price = area * (1 + district) + rng.normal(size=count) * area / 10
    return frame, pd.Series(price, name="price")


def bands(prices):
    return pd.Series(np.array(["low", "middle", "high"])[np.digitize(prices, [150, 300])], name="band")


def visits(patients, seed=0, first=0, each=8):
    """Visits of patients, and an outcome: a dose's effect, plus a far larger one of the patient's own."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), each)
    traits = rng.normal(size=(patients, 3))[patient] + 0.05 * rng.normal(size=(len(patient), 3))
    frame = pd.DataFrame(traits, columns=["height", "weight", "pulse"])
    frame["dose"], frame["patient_id"] = rng.normal(size=len(patient)), [f"P{first + at}" for at in patient]
    return frame, frame.dose + 2 * rng.normal(size=patients)[patient] + 0.2 * rng.normal(size=len(patient))


def sales(days, seed=0):
    """Daily sales: a random walk, less an effect of the price."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=days), "price": rng.normal(size=days)})
    return frame, np.cumsum(rng.normal(size=days)) - 3 * frame.price


def held_share(model, frame, truth):
    """The share of true values that lie in their 90% intervals."""
    lower, upper = model.predict_interval(frame).T
    return np.mean((lower <= truth) & (truth <= upper))
