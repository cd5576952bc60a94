"""A corpus's tokens as the replicates of their cells."""

import gc
import random
import string
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
import transformers
from pytest import approx
from tokenizers import pre_tokenizers

import syntope
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.tokens import sampling
from syntope_core.io import parquet
from syntope_jobs.embeddings.steps import token_sample, token_sources
from syntope_workers.embeddings import token_statistics
from tests import tiny_models
from tests.models import shared_models  # noqa: F401
from tests.simulated_gpu import simulated_gpu

WINDOW = 64
# Each sentence as it was typed, and its rows: ID, FORM, LEMMA, UPOS, FEATS, MISC, and the typed
# stretch that the word is read at, as the number of characters before it and its own.
TYPED = {
    "The cat  saw the cat, du coup.": [
        ("1", "The", "the", "DET", "_", "_", (0, 3)),
        ("2", "cat", "cat", "NOUN", "Case=Nom", "_", (4, 3)),
        ("3", "saw", "see", "VERB", "_", "_", (9, 3)),
        ("4", "the", "the", "DET", "_", "_", (13, 3)),
        ("5", "cat", "cat", "NOUN", "Case=Acc", "SpaceAfter=No", (17, 3)),
        ("6", ",", ",", "PUNCT", "_", "_", (20, 1)),
        ("7-8", "du", "_", "_", "_", "_", None),
        ("7", "de", "de", "ADP", "_", "_", (22, 2)),
        ("8", "le", "le", "DET", "_", "_", (22, 2)),
        ("9", "coup", "coup", "NOUN", "Case=Acc,Gen", "SpaceAfter=No", (25, 4)),
        ("10", ".", ".", "PUNCT", "_", "_", (29, 1)),
    ],
    "Dogs don't.": [
        ("1", "Dogs", "dog", "NOUN", "Case=Nom", "_", (0, 4)),
        ("2-3", "don't", "_", "_", "_", "SpaceAfter=No", None),
        ("2", "do", "do", "AUX", "_", "_", (5, 2)),
        ("3", "n't", "not", "PART", "_", "_", (7, 3)),
        ("3.1", "go", "go", "VERB", "_", "_", None),
        ("4", ".", ".", "PUNCT", "_", "_", (10, 1)),
    ],
}


def conllu(rows, text=None):
    lines = [
        f"{n}\t{w}\t{lemma}\t{tag}\t_\t{f}\t_\t_\t_\t{m}" for n, w, lemma, tag, f, m, *_ in rows
    ]
    return "\n".join([f"# text = {text}"] * bool(text) + lines) + "\n\n"


def generated(count):
    """Distinct sentences of an adjective and a noun, twice. The nouns' counts follow Zipf's law."""
    rng, sentences = random.Random(0), {}
    nouns = [a + b for a in "kmpt" for b in ("ol", "an", "ir")]
    while len(sentences) < count:
        rows = []
        for noun in rng.choices(nouns, [1 / rank for rank in range(1, 13)], k=2):
            case, adjective = rng.choice(["Nom", "Acc", "Gen"]), rng.choice(["red", "big", "new"])
            rows.append((len(rows) + 1, adjective, adjective, "ADJ", "_", "_"))
            rows.append((len(rows) + 1, noun + case[0].lower(), noun, "NOUN", f"Case={case}", "_"))
        sentences[" ".join(row[1] for row in rows)] = rows
    return sentences


NOUNS = generated(120)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two treebanks, and a BERT and a GPT-2 that read a letter at a time."""
    folder = tmp_path_factory.mktemp("tokens")
    (folder / "typed.conllu").write_text("".join(conllu(r, text) for text, r in TYPED.items()))
    (folder / "nouns.conllu").write_text("".join(map(conllu, NOUNS.values())))
    letters = [*string.ascii_letters, *",.'"]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    in_bytes = ["<|endoftext|>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    for name, tokenizer in {
        "BertModel": transformers.BertTokenizer(
            {piece: n for n, piece in enumerate(pieces)}, do_lower_case=False
        ),
        "GPT2LMHeadModel": transformers.GPT2Tokenizer({p: n for n, p in enumerate(in_bytes)}, []),
    }.items():
        tiny_models.save(name, folder / name, vocab_size=300, max_position_embeddings=WINDOW)
        tokenizer.save_pretrained(folder / name)
    return folder


@pytest.fixture
def embed(folder):
    def run(source="nouns.conllu", model="BertModel", job=syntope.embed, **options):
        source = folder / source if isinstance(source, str) else source
        options = {"factors": ["lemma", "Case"], "ray": "off", "progress": False} | options
        return job(source, model=folder / model, **options)

    return run


class Plain:
    """transformers alone, on one sentence at a time."""

    def __init__(self, folder):
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.network = transformers.AutoModel.from_pretrained(folder).eval()
        self.lead = "<|endoftext|> " if "GPT2" in folder.name else ""

    @torch.no_grad()
    def pieces(self, text, start, length):
        """(layers, pieces, d) for the pieces that overlap some characters."""
        encoded = self.tokenizer(self.lead + text, return_offsets_mapping=True, return_tensors="pt")
        first, last = (encoded["offset_mapping"][0] - len(self.lead)).T
        states = self.network(encoded["input_ids"], output_hidden_states=True).hidden_states
        return torch.cat(states)[:, (first < start + length) & (last > start)].double().numpy()

    def words(self, text, *places):
        """(layers, d): the mean of the words at some places of a text with single spaces."""
        words = text.split()
        starts = np.cumsum([0, *(len(word) + 1 for word in words)])
        return np.mean([self.pieces(text, starts[n], len(words[n])).mean(1) for n in places], 0)


def assert_cells(run, wanted):
    """`wanted` has each cell's tokens, as vectors (layers, d)."""
    table = run.table("vectors")
    assert sorted(map(tuple, table.filter(layer=0)["cell"])) == sorted(wanted)
    for row in table.iter_rows(named=True):
        tokens = np.array(wanted[tuple(row["cell"])])[:, row["layer"]]
        assert row["count"] == len(tokens)
        assert row["vector"] == approx(tokens.mean(0), abs=2e-5)
        assert row["scatter"] == approx(np.square(tokens - tokens.mean(0)).sum(), 1e-4, 1e-6)


@pytest.mark.parametrize("model", ["BertModel", "GPT2LMHeadModel"])
@pytest.mark.parametrize("pooling", ["model", "first", "last"])
def test_each_tokens_vector_is_that_of_a_plain_pass_over_its_sentence(
    embed, folder, model, pooling
):
    plain, wanted = Plain(folder / model), defaultdict(list)
    for text, rows in TYPED.items():
        for _, form, _, _, _, _, place in (row for row in rows if row[-1]):
            pieces = plain.pieces(text, *place)
            pooled = {"model": pieces.mean(1), "first": pieces[:, 0], "last": pieces[:, -1]}
            wanted[form,].append(pooled[pooling])
    assert_cells(
        embed("typed.conllu", model, factors="form", layers="all", pooling=pooling), wanted
    )


def test_shards_add_up_to_the_statistics_of_all_the_tokens(embed, folder, monkeypatch):
    monkeypatch.setattr(token_sample, "_LARGEST_SHARD", 4000)
    monkeypatch.setattr(vectors, "NUMBERS_AT_ONCE", 160)
    plain, wanted = Plain(folder / "BertModel"), defaultdict(list)
    for text, rows in NOUNS.items():
        for place in (1, 3):
            wanted[rows[place][2], rows[place][4][5:]].append(plain.words(text, place))
    with simulated_gpu():
        run = embed(layers="all", device="cuda")
    assert_cells(run, wanted)
    assert len(run.table("replicates")) == run.metrics["sentences"] == len(NOUNS)
    every = np.concatenate(list(wanted.values()))[:, 2]
    covariance = np.array(run.table("covariances").filter(layer=2)["vector"].to_list())
    assert covariance == approx(np.cov(every.T, bias=True), abs=1e-5)


@pytest.mark.parametrize(("pooling", "places"), [("mean", (0, 1)), ("factor:last.Case", (1,))])
def test_a_phrase_is_the_mean_of_its_tokens_or_one_of_them(embed, folder, pooling, places):
    plain, wanted = Plain(folder / "BertModel"), defaultdict(list)
    for text, rows in NOUNS.items():
        for first in (0, 2):
            if rows[first + 1][2] == "pol":
                vector = plain.words(text, *(first + place for place in places))
                wanted[rows[first][2], rows[first + 1][4][5:]].append(vector)
    match, factors = '[tag="ADJ"]+ [lemma="pol"]', ["1.lemma", "last.Case"]
    assert_cells(embed(match=match, factors=factors, pooling=pooling, layers="all"), wanted)


def test_a_sentence_longer_than_the_window_is_read_with_context_on_both_sides(embed, folder, write):
    words = [a + b for a in "abcdefghij" for b in "abcdefghij"]
    run = embed(write("long.txt", " ".join(words) + "\n"), factors="word", layers="all")
    assert run.metrics["tokens"] == 100
    plain, found = Plain(folder / "BertModel"), run.table("vectors").filter(layer=2)
    found = dict(zip(found["text"], found["vector"], strict=True))
    # 31 words fill the window. The one from the 31st has the 46th word in its middle.
    for first, place in [(0, 0), (0, 20), (31, 45), (69, 99)]:
        wanted = plain.words(" ".join(words[first : first + 31]), place - first)[2]
        assert found[words[place]].to_numpy() == approx(wanted, abs=2e-5)


def test_without_its_text_a_sentence_is_spaced_as_its_rows_say(embed, write):
    stale = "".join(conllu(rows, "Another text") for rows in TYPED.values())
    texts = embed(write("stale.conllu", stale), factors="tag").table("replicates")["text"]
    assert set(texts) == {"The cat saw the cat, du coup.", "Dogs don't."}


def test_the_sample_goes_by_content_and_takes_no_sentence_twice(embed, write, monkeypatch):
    monkeypatch.setattr(token_sample, "_LARGEST_SHARD", 600)
    monkeypatch.setattr(token_sample, "_SHARDS_IN_A_GROUP", 4)
    whole = embed(max_per_cell=3)
    texts = list(map(conllu, NOUNS.values()))[::-1]
    files = [write(f"{n}.conllu", "".join(texts[n::3] + texts[:10])) for n in range(3)]
    monkeypatch.setattr(token_sample, "_USUAL_BUCKET", 3000)
    monkeypatch.setattr(token_sources, "_USUAL_SHARD", 3000)
    split = embed(files, max_per_cell=3, store="another")
    for table in ("vectors", "replicates", "factors", "covariances"):
        assert split.table(table).equals(whole.table(table))
    assert split.metrics["left_out"]["in a copy of another sentence"] == 30 * 4

    counts, read = Counter(), []
    for text in pl.Series(list(NOUNS)).to_frame("text").sort(pl.col("text").hash(0))["text"]:
        before = counts.total()
        for row in NOUNS[text][1::2]:
            counts[row[2], row[4][5:]] += counts[row[2], row[4][5:]] < 3
        read += [text] * (counts.total() > before)
    assert {tuple(cell): n for cell, n in whole.table("vectors")["cell", "count"].rows()} == counts
    assert sorted(whole.table("replicates")["text"]) == sorted(read)
    assert embed(max_per_cell=3, seed=1).metrics["sample"] != whole.metrics["sample"]


def test_no_shard_is_empty_though_a_sentence_is_larger_than_the_rest_together():
    rows = pl.DataFrame({"text": ["a", "b" * 9000, "cc", "ddd"], "positions": [[0]] * 4})
    shards = [shard["text"].str.head(1).to_list() for shard in sampling.in_shards(rows, 3)]
    assert shards == [["b"], ["d"], ["c", "a"]]


def test_a_tag_run_gives_the_text_as_it_was_typed_and_a_series_its_newest_files(embed, write):
    classes = write("classes.tsv", "cat\tN\ndog\tN\nthe\tD\nsaw\tV\n,\tP\n.\tP\n")
    options = {"partition": classes, "tokenize": "unicode", "progress": False}
    write("texts/a.txt", "The cat saw the cat, the dog.\n")
    write("texts/b.txt", "The dog saw.\n")
    first = syntope.tag("texts", **options)
    write("texts/b.txt", "The cat saw the dog.\n")
    second = syntope.tag("texts", after=first, name="texts", **options)  # as its folder is
    run = embed(["texts"], factors=["word", "class"], match='[class="N"]')
    assert sorted(run.table("replicates")["text", "starts"].rows()) == [
        ("The cat saw the cat, the dog.", [[4], [16], [25]]),
        ("The cat saw the dog.", [[4], [16]]),
    ]
    with pytest.raises(syntope.InputError, match="have no lemma: tag with"):
        embed(second, factors="lemma")
    with pytest.raises(syntope.InputError, match="is a run of tag; name its tokens' --factors"):
        embed(second, factors=[])


def test_a_tag_run_of_a_treebank_gives_what_the_treebank_does(embed, folder, write):
    treebank, classes = folder / "typed.conllu", write("classes.tsv", "cat\tN\nthe\tD\n")
    tagged = syntope.tag(treebank, partition=classes, progress=False)
    for factors in (["lemma"], ["word", "Case"]):
        one, other = (embed(source, factors=factors) for source in (treebank, tagged))
        assert other.metrics["vectors_reused"] and not one.metrics["vectors_reused"]
        assert one.table("vectors").equals(other.table("vectors"))
    assert other.metrics["left_out"] == {"with no Case": 10, "with several values of Case": 1}


def test_reading_a_shard_leaves_nothing_that_waits_for_the_garbage_collector():
    pl.DataFrame({"text": ["a"]}).write_parquet("part.parquet")
    parquet.read("part.parquet")
    gc.collect(1)
    parquet.read("part.parquet")
    assert gc.collect(1) == 0


def test_a_resumed_run_reads_only_the_shards_that_are_left(embed, monkeypatch):
    monkeypatch.setattr(token_sample, "_LARGEST_SHARD", 4000)
    whole, statistics, calls = embed(store="another"), token_statistics._statistics, []

    def failing_once(*arguments):
        calls.append(len(arguments[-1]))
        if len(calls) == 3:
            raise OSError("the disk is full")
        return statistics(*arguments)

    monkeypatch.setattr(token_statistics, "_statistics", failing_once)
    with pytest.raises(Exception, match="the disk is full"):
        embed()
    [failed] = syntope.Store().runs()
    assert failed.resume(progress=False).table("vectors").equals(whole.table("vectors"))
    assert sum(calls) - calls[2] == whole.metrics["tokens"]


def test_preview_counts_the_cells_with_no_model_and_no_run(command, folder, embed, tmp_path):
    options = ["--factors", "lemma", "Case", "--min-count", 20, "--max-per-cell", 10]
    grid = command("preview", folder / "nouns.conllu", *options, "--json").json["grid"]
    assert "lemma × Case" in command("preview", folder / "nouns.conllu", *options).out
    assert not any(tmp_path.iterdir())
    lemmas = Counter(row[2] for rows in NOUNS.values() for row in rows[1::2])
    assert set(grid["values"]["lemma"]) == {lemma for lemma, n in lemmas.items() if n >= 20}
    cells = embed(min_count=20, max_per_cell=10).table("vectors")["cell", "count"]
    assert sorted(cells.rows()) == sorted(
        ([*c["cell"].values()], c["count"]) for c in grid["counts"]
    )
    assert grid["matches"] == 4 * len(NOUNS) == grid["tokens"] + sum(grid["left_out"].values())


def test_preview_names_the_components_that_a_job_withholds(folder, embed):
    options = {"match": '[word!="koln"]', "terms": "lemma*Case"}
    shown = syntope.preview(folder / "nouns.conllu", **options)["grid"]["withheld"]
    assert "lemma='kol', Case='Nom'" in shown["lemma:Case"]
    run = embed(job=syntope.decompose, max_per_cell=3, folds=2, resamples=20, **options)
    assert shown == dict(run.table("energies")["component", "withheld"].drop_nulls().rows())
    run.report("main.svg")
    assert "Held-out R²" in Path("main.svg").read_text()


def test_a_factor_with_one_value_is_pointed_out_and_has_no_effect(embed):
    run = embed(job=syntope.decompose, factors=["lemma", "tag", "Case"], max_per_cell=3)
    assert run.warnings[0].startswith("tag is 'NOUN' in every match")
    found = run.table("energies").filter(component="tag")
    assert found["share", "p_value"].row(0) == (0, 1)


def test_a_rare_value_is_left_out_unless_the_pattern_names_it(folder, embed, write, command):
    odd = write("odd.conllu", conllu([(1, "kol", "kol", "NOUN", "Case=Voc", "_")]))
    files = [folder / "nouns.conllu", odd]
    clean, run = (embed(source, max_per_cell=3) for source in (files[:1], files))
    assert run.table("vectors").equals(clean.table("vectors"))
    assert run.metrics["left_out"]["with a rare Case (Voc)"] == 1
    named = syntope.preview(files, terms="Case")["grid"]["to_keep"]["with a rare Case (Voc)"]
    assert named in command("preview", *files, "--factors", "Case").out
    grid = syntope.preview(files, terms="Case", item="lemma", match=f"[{named}]")["grid"]
    assert grid["factors"] == ["lemma", "Case"] and grid["tokens"] == 2 * len(NOUNS) + 1


@pytest.mark.parametrize(
    ("factor", "match", "values", "left_out"),
    [
        ("Polarity", "[]", {"_": 3, "Neg": 1}, {}),
        ("Tense", "[]", {"Past": 1, "Pres": 1}, {"with no Tense": 2}),
        ("Tense", '[Tense="Past|Pres|_"]', {"_": 2, "Past": 1, "Pres": 1}, {}),
        ("Tense", '[Tense!="Pres"]', {"_": 2, "Past": 1}, {}),
    ],
)
def test_absence_is_a_value_if_it_is_the_only_contrast_or_is_named(
    write, factor, match, values, left_out
):
    features = ["Polarity=Neg|Tense=Past", "Tense=Pres", "VerbForm=Inf", "_"]
    rows = [(n + 1, "abcd"[n], "_", "VERB", each, "_") for n, each in enumerate(features)]
    shown = syntope.preview(write("a.conllu", conllu(rows)), factors=factor, match=match)
    assert (shown["grid"]["values"][factor], shown["grid"]["left_out"]) == (values, left_out)
    assert not shown["warnings"]


def test_one_stray_value_does_not_take_the_absence_out_of_a_contrast(write):
    features = ["Voice=Pass"] * 20 + ["_"] * 40 + ["Voice=Act"]
    rows = [(n + 1, f"w{n}", "_", "VERB", each, "_") for n, each in enumerate(features)]
    grid = syntope.preview(write("a.conllu", conllu(rows)), factors="Voice")["grid"]
    assert grid["values"]["Voice"] == {"_": 40, "Pass": 20}
    assert grid["left_out"] == {"with a rare Voice (Act)": 1}


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ('Case="Nom"', "a"),
        ('Case="N.*"', "a"),
        ('Case=".*Plur"', ""),
        ('Case=".*"', "ab"),
        ('Case!="Nom"', "bcd"),
        ('Case="_"', "cd"),
        ('Case!="Nom|_"', "b"),
        ('Number="plur"%c', "a"),
        ('Number[psor]="Plur|Sing"', "c"),
    ],
)
def test_a_pattern_tests_one_feature_by_its_name(tmp_path, test, words):
    features = ["Case=Nom|Number=Plur", "Case=Acc,Nom", "Number[psor]=Plur|PrepCase=Nom", "_"]
    rows = [(n + 1, "abcd"[n], "_", "X", each, "_") for n, each in enumerate(features)]
    (tmp_path / "a.conllu").write_text(conllu([*rows, (5, "z", "_", "SYM", "_", "_")]))
    grid = syntope.preview(tmp_path / "a.conllu", factors="word", match=f'[{test} | word="z"]')
    assert set(grid["grid"]["values"]["word"]) == {*words, "z"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--factors", "lemmma"], "did you mean lemma?"),
        (["--factors", "case"], "did you mean Case?"),
        (["--factors", "Caes"], "no token has the feature Caes; did you mean Case?"),
        (["--factors", "lemma Case"], "name each factor by itself"),
        (["--factors", "lemma.1"], "a token's place comes first"),
        (["--factors", "tag", "--match", '[Caes="Nom"]'], "feature Caes; did you mean Case?"),
        (["--factors", "tag", "--match", '[Case="nom"]'], "Case 'nom'; did you mean Nom?"),
        (["--factors", "class"], "no token has a value for class"),
        (["--factors", "tag", "tag"], "names 'tag' twice"),
        (["--factors", "2.lemma"], "needs a --match of several tokens"),
        (["--factors", "lemma", "--match", "[]? []"], "as in 1.lemma, 2.lemma or last.lemma"),
        (["--factors", "3.lemma", "--match", "[] []"], "left out (240 with no 3.lemma)"),
        (["--factors", "lemma", "--match", '[tag="noun"]'], "did you mean NOUN?"),
        (["--factors", "lemma", "--min-count", "999"], "lower --min-count"),
        (["--factors", "lemma", "--pooling", "factor:Case"], "there is no factor Case"),
        (["--factors", "lemma", "--outputs", "words.yaml"], "--outputs is for a grid of texts"),
        (["--match", "[]"], "name those"),
    ],
)
def test_a_mistake_is_refused_before_any_model_is_loaded(command, folder, options, message):
    refusal = command("embed", folder / "nouns.conllu", "--model", "no/such", *options).refusal
    assert message in refusal


@pytest.mark.parametrize(
    ("control", "reading"),
    [
        ("random-weights", {"site": "mlp", "item": "lemma", "factors": "Case"}),
        ("subwords", {"pooling": "last"}),
        ("trigrams", {}),
    ],
)
def test_decomposing_an_embed_run_gives_what_one_job_does(embed, control, reading):
    reading |= {"max_per_cell": 5, "layers": [1, 2]}
    options = {"control": control, "resamples": 20, "permutations": 0, "progress": False}
    one = embed(job=syntope.decompose, store="another", **reading, **options)
    embedded = embed(**reading)
    two = syntope.decompose(embedded, layers="all", **options)
    assert set(one.tables) - set(two.tables) == {"replicates"}
    for table in two.tables:
        assert two.table(table).equals(one.table(table))
    assert two.table("energies")["control_share"].count() and two.metrics["tokens"]
    with pytest.raises(syntope.InputError, match="has its cells' vectors already"):
        syntope.decompose(embedded, min_count=2)
    with pytest.raises(syntope.InputError, match="can only be the source of decompose"):
        syntope.independence(inputs=embedded, outputs=embedded)


def test_a_bag_holds_only_the_tokens_own_letters(embed):
    """A noun's letters are those of its lemma and one of its case, so their counts add up."""
    options = {"terms": "lemma + Case", "control": "subwords", "resamples": 0, "permutations": 0}
    energies = embed(job=syntope.decompose, factors=[], **options).table("energies")
    shares = dict(energies["component", "control_share"].rows())
    assert shares["lemma"] + shares["Case"] == approx(1) and shares["Case"] > 0.1


def test_a_random_factor_of_whole_sentences_is_withheld(embed, write):
    rng, sentences = random.Random(0), []
    for rows in NOUNS.values():
        mood = f"Mood={rng.choice(['Ind', 'Imp'])}"
        sentences.append(conllu([(*row[:4], mood, "_") for row in rows]))
    source = write("moods.conllu", "".join(sentences))
    run = embed(Path(source), job=syntope.decompose, factors=["tag", "Mood"], permutations=0)
    assert run.metrics["shares"]["Mood"] is None
    assert "cluster in sentences" in run.metrics["withheld"]
