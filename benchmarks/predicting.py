"""Through the estimators, and one query at a time: ``python -m benchmarks.predicting``."""

import functools
import timeit

import faiss
import numpy as np
import pandas as pd
from sklearn import neighbors

import nearwise
from benchmarks import datasets
from benchmarks.race import best_time


def one_row():
    random = np.random.default_rng(0)
    rows, labels = random.normal(size=(10_001, 4)), random.integers(3, size=10_000)
    for name, form in (
        ("an array", rows),
        ("a list", rows.tolist()),
        ("a frame", pd.DataFrame(rows, columns=[*"abcd"])),
    ):
        models = [module.KNeighborsClassifier().fit(form[1:], labels) for module in (nearwise, neighbors)]
        ours, theirs = (
            min(timeit.repeat(functools.partial(model.predict, form[:1]), number=200)) / 200
            for model in models
        )
        print(
            f"predict, one row of {name}, 10,000 x 4: {ours * 1e6:.0f} µs, {theirs / ours:.1f}x scikit-learn"
        )


def one_query():
    random = np.random.default_rng(0)
    rows, queries = (random.standard_normal((count, 128), np.float32) for count in (1_000_000, 20))
    index, flat = nearwise.Index(rows, algorithm="brute"), faiss.IndexFlatL2(128)
    flat.add(rows)
    ours, theirs = (
        best_time(lambda s=search: [s(query[None], 10) for query in queries])[0] / len(queries)
        for search in (index.query, flat.search)
    )
    print(f"one query, 1,000,000 x 128, built: {ours * 1e3:.1f} ms, {theirs / ours:.1f}x faiss")


def vote_against_search(name):
    """A data frame and string labels, with ties shared, against the bare search."""
    rows, labels, queries, _ = datasets.labelled(name)
    frame, asked, words = (
        pd.DataFrame(rows).rename(columns=str),
        pd.DataFrame(queries).rename(columns=str),
        pd.Series(labels.astype(str)),
    )
    bare, _ = best_time(lambda: nearwise.Index(rows).query(queries, 5))
    ours, theirs = (
        best_time(lambda m=module: m.KNeighborsClassifier(n_jobs=-1).fit(frame, words).predict_proba(asked))[
            0
        ]
        for module in (nearwise, neighbors)
    )
    print(f"fit + predict_proba, {name}: {ours / bare:.2f}x the search, {theirs / ours:.1f}x scikit-learn")


def threads(count, columns, asked):
    random = np.random.default_rng(0)
    rows, queries = (random.standard_normal((each, columns), np.float32) for each in (count, asked))
    one, two = (
        best_time(lambda n=n: nearwise.Index(rows, n_jobs=n).query(queries, 10), 2)[0] for n in (1, 2)
    )
    print(f"two threads against one, {count:,} x {columns}: {one / two:.2f}x")


def accuracy():
    train, labels, test, truth = datasets.fashion_mnist()
    seconds, score = best_time(lambda: nearwise.KNeighborsClassifier().fit(train, labels).score(test, truth))
    print(f"Fashion-MNIST, k=5: {score:.2%} right, fit + predict in {seconds:.2f} s")
    train, labels, test, truth = datasets.labelled("optdigits")
    scores = [nearwise.KNeighborsClassifier(k).fit(train, labels).score(test, truth) for k in range(1, 12)]
    print("optdigits, k=1 to 11:", *(f"{100 * score:.2f}" for score in scores))


if __name__ == "__main__":
    one_row()
    one_query()
    threads(500_000, 3, 500_000)
    threads(300_000, 50, 5000)
    try:
        for name in ("letter", "shuttle", "covertype_subset"):
            vote_against_search(name)
        accuracy()
    except FileNotFoundError as error:
        print(f"The rest is skipped: {error.filename} is missing")
