"""`--dictionary` and `--tag-map` in the jobs that take them."""

import pytest

import syntope
from tests.jobs.tagging.conftest import LABELS, WORDS, as_conllu, tagged_sentences

SHORT = {tag: tag[:2].lower() for tag in WORDS}
TO_UNIVERSAL = {short: tag for tag, short in SHORT.items()}


def test_a_toned_toolbox_dictionary_alone_makes_a_tagger(trained, write):
    entries = [(word.replace("i", "í"), SHORT[tag]) for tag in WORDS for word in WORDS[tag]]
    toolbox = write("dictionary.db", "".join(f"\\lx {w}\n\\ps {tag}\n\n" for w, tag in entries))
    run = trained.train([], dictionary=toolbox, tag_map=TO_UNIVERSAL)
    assert run.metrics["dictionary_coverage"] == 1
    gold = write("gold.conllu", as_conllu(tagged_sentences(50, seed=1)))
    assert syntope.evaluate(gold=gold, tagger=run, store=trained.store).metrics["accuracy"] > 0.9

    n_runs = len(list((trained.store / "runs").iterdir()))
    with pytest.raises(syntope.InputError, match=r"no \(as for .*--tag-map"):
        trained.ask(labels=LABELS, dictionary=toolbox)
    assert len(list((trained.store / "runs").iterdir())) == n_runs


def test_a_map_merges_the_tags_of_gold_text_and_of_the_tagger(trained, write):
    sentences = tagged_sentences(50, seed=1)
    gold = [write(f"{n}.conllu", as_conllu(sentences[n::2])) for n in range(2)]

    def evaluate(tag_map):
        return syntope.evaluate(gold=gold, tagger=trained.run, tag_map=tag_map, store=trained.store)

    merged = evaluate({"NOUN": "OPEN", "VERB": "OPEN", "ADJ": "OPEN", "PUNCT": None})
    assert merged.metrics["accuracy"] == 1
    assert merged.metrics["tokens"] == sum(map(len, sentences)) - len(sentences)
    assert set(merged.table("tag_scores")["tag"]) == {"OPEN", "DET", "PRON"}
    with pytest.raises(syntope.InputError, match="makes some ART or DEM"):
        evaluate({"DET": ["ART", "DEM"]})


def test_a_job_file_finds_both_beside_it_and_preview_shows_the_new_tags(trained, write, command):
    listed, tag_map = write("in/words.txt", "the d\nbook n\n"), write("in/map.txt", "d DET\nn N V")
    [shown] = syntope.preview(dictionary=listed, tag_map=tag_map)["files"]
    assert shown["words"] == [("the", "DET"), ("book", "N"), ("book", "V")]
    job = f"kind: ask\ncorpus: {trained.corpus}\ndictionary: words.txt\ntag_map: map.txt\nwords: 3"
    result = command("run", write("in/job.yaml", job), "--store", trained.store, "--json").json
    assert result["metrics"]["dictionary_words"] == 2
