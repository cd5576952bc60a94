"""What each part of the search is worth: on the six treebanks, and against EWT's fine tags.

    python benchmarks/ablation.py [--vectors]

With --vectors, also what MiniLM's word vectors add on EWT, which takes some minutes to embed.
"""

import sys
import tempfile
from statistics import mean
from typing import Any

from measure import TREEBANKS, corpora

import syntope

CHANGES: dict[str, dict[str, Any]] = {
    "Default": {},
    "`--no-spelling`": {"spelling": False},
    "`--objective brown`: no stage on trigrams": {"objective": "brown"},
    "`--objective ci`: no stage of abstraction": {"objective": "ci"},
    "`--unit window:2`": {"unit": "window:2"},
    "`--unit window:4`": {"unit": "window:4"},
}


def main(store: str) -> None:
    shared: dict[str, Any] = {"store": store, "progress": False, "ray": "off"}

    def induce(name: str, **options: Any) -> dict[str, float]:
        treebank = corpora() / f"{name}.conllu.xz"
        return syntope.induce(treebank, gold=treebank, **shared, **options).metrics

    print("| | Six treebanks | XPOS: many-to-one | One-to-one | V-measure |")
    for change, options in CHANGES.items():
        coarse = mean(induce(name, classes=17, **options)["v_measure"] for name in TREEBANKS)
        fine = induce("en_ewt", classes=45, gold_column="xpos", **options)
        rates = [coarse, fine["many_to_one"], fine["one_to_one"], fine["v_measure"]]
        print(
            f"| {change} | " + " | ".join(f"{100 * rate:.1f}" for rate in rates) + " |", flush=True
        )
    if "--vectors" in sys.argv:
        model = "sentence-transformers/all-MiniLM-L6-v2"
        run = syntope.embed(corpora() / "en_ewt.conllu.xz", model=model, **shared)
        for vectors in (None, run):
            runs = (induce("en_ewt", classes=17, vectors=vectors, seed=seed) for seed in range(3))
            print(f"EWT with vectors {vectors}: {100 * mean(r['v_measure'] for r in runs):.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
