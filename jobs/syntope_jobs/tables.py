"""The schema of every table. A name means the same columns in every kind of job."""

import pyarrow as pa

_TEXT, _COUNT, _NUMBER = pa.string(), pa.int64(), pa.float64()
_SYMBOLS = pa.list_(_TEXT)  # null is the sentence boundary

SCHEMAS: dict[str, pa.Schema] = {
    "vocabulary": pa.schema({"word": _TEXT, "count": _COUNT}),
    "sequences": pa.schema({"sequence": _SYMBOLS, "count": _COUNT}),
    "word_bags": pa.schema({"bag": _SYMBOLS, "count": _COUNT}),
    "classes": pa.schema(
        {
            "word": _TEXT,
            "class": pa.int32(),
            "count": _COUNT,
            "runner_up": pa.int32(),
            "margin": _NUMBER,
        }
    ),
    "search_trace": pa.schema(
        {
            "stage": pa.int32(),
            "objective": _TEXT,
            "classes": pa.int32(),
            "sweep": pa.int32(),
            "temperature": _NUMBER,
            "moved": _COUNT,
            "bigram_information": _NUMBER,
            "x": _NUMBER,
            "y": _NUMBER,
        }
    ),
    "scores": pa.schema(
        {
            "partition": _TEXT,
            "classes": _COUNT,
            "unclassed_words": _COUNT,
            "structural_information": _NUMBER,
            "contextual_information": _NUMBER,
            "structural_information_max": _NUMBER,
            "contextual_information_max": _NUMBER,
            "x": _NUMBER,
            "y": _NUMBER,
            "abstraction": _NUMBER,
            "once_seen_share": _NUMBER,
        }
    ),
    "patterns": pa.schema({"partition": _TEXT, "pattern": _SYMBOLS, "count": _COUNT}),
    "class_bags": pa.schema({"partition": _TEXT, "bag": _SYMBOLS, "count": _COUNT}),
    "confusion": pa.schema({"class": _TEXT, "tag": _TEXT, "count": _COUNT}),
}
