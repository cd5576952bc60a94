"""A download keeps its words when LibreOffice opens and saves it."""

import csv
import io
import shutil
import subprocess
from pathlib import Path

import pytest

WORDS = r"""007 1/2 =x =1+1 +1 -x @a TRUE false 's 'yan ' '007 1e5 1.0 1,000 .5 5% $5 5$ (5) 5-
12:30 2-4 2020-1-1 may1 mar.1 1-jan 12345678901234567890 #N/A NA null " "a" a,b ; \ ١٢٣ ０７ ½ 猫
שלום كتاب été ǃXóõ 😀 𐌰""".split()  # noqa: SIM905
WORDS += ["12 pm", "5 %", "Jan 1, 2020", "1 1/2", "New York", "a\u200db"]
TAGS = ["NOUN", "007", "TRUE", "名词"]
# In UTF-8 and American English, with "Detect special numbers", which changes the most.
OPENED, SAVED = "CSV:44,34,76,1,,1033,false,true", "csv:Text - txt - csv (StarCalc):44,34,76"


def rows_of(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))


def test_downloads_come_back_from_libreoffice_with_the_same_words_and_labels(begin, site):
    if not (soffice := shutil.which("soffice")):
        pytest.skip("LibreOffice's soffice is not on the PATH; .ci/tools installs it")
    labelling = begin(tags=TAGS, case="keep")
    given = {word: TAGS[at % 4 :][: 1 + at % 2] for at, word in enumerate(WORDS)}
    for word, tags in given.items():
        labelling.answer(word=word, tags=tags)
    quoted = ", ".join("'" + word.replace("'", "''") + "'" for word in WORDS)
    query = {"sql": f"select unnest([{quoted}]) as word", "format": "csv", "excel": True}
    downloads = {
        "labels.csv": labelling.get("/export").content,
        "query.csv": site.http.post("/v1/query", json=query).raise_for_status().content,
    }
    for name, content in (downloads | {"bare.csv": b"word\n007\n"}).items():
        Path(name).write_bytes(content)
    profile = f"-env:UserInstallation={Path('profile').absolute().as_uri()}"
    options = ["--headless", f"--infilter={OPENED}", "--convert-to", SAVED, "--outdir", "saved"]
    subprocess.run([soffice, profile, *options, *downloads, "bare.csv"], check=True)

    assert rows_of(Path("saved/bare.csv").read_bytes()) == [["word"], ["7"]]  # it does read cells
    for name, content in downloads.items():
        assert rows_of(Path("saved", name).read_bytes()) == rows_of(content)
    again = begin(labels=("labels.csv", Path("saved/labels.csv").read_bytes()), case="keep")
    assert again.get("/export", earlier=True).content == downloads["labels.csv"]
