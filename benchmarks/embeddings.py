"""Makes the sweep's sentence embeddings: ``python -m benchmarks.embeddings``.

They are of WordNet's definitions (Princeton University; Debian's `wordnet-base`), by the model
all-MiniLM-L6-v2. Needs `torch` and `transformers`.
"""

import os
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from benchmarks.datasets import DATA

WORDNET = Path(os.environ.get("WORDNET", "/usr/share/wordnet"))
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES, BATCH = 60_000, 128


def definitions():
    lines = [line for path in sorted(WORDNET.glob("data.*")) for line in path.read_text().splitlines()]
    texts = sorted({line.split(" | ")[1].split(";")[0].strip() for line in lines if " | " in line})
    return [texts[pick] for pick in np.random.default_rng(0).choice(len(texts), SENTENCES, replace=False)]


@torch.inference_mode()
def embed(texts):
    """The mean of each text's token vectors."""
    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL)
    means = []
    for first in range(0, len(texts), BATCH):
        tokens = tokenizer(texts[first : first + BATCH], padding=True, truncation=True, return_tensors="pt")
        is_token = tokens["attention_mask"][..., None]
        means.append((model(**tokens).last_hidden_state * is_token).sum(1) / is_token.sum(1))
    return torch.cat(means).numpy()


if __name__ == "__main__":
    vectors = embed(sorted(definitions(), key=len))  # texts of like length need little padding
    np.savez(DATA / "sentences.npz", X=vectors, y=np.zeros(len(vectors)))
