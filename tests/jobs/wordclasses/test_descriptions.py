import syntope
from tests.jobs.tagging.conftest import tagged_sentences, untagged


def test_each_class_has_its_typical_endings_and_sentences_of_the_corpus(command):
    sentences = untagged(tagged_sentences(1500))
    run = syntope.induce(sentences, classes=6, objective="brown")
    class_of_word = dict(run.table("classes").select("word", "class").rows())
    described = {row["class"]: row for row in run.table("class_descriptions").to_dicts()}
    assert sorted(described) == list(range(6))
    for word, ending in [("bantion", "tion"), ("banise", "ise"), ("banic", "ic")]:
        assert described[class_of_word[word]]["endings"] == [ending]
    assert described[class_of_word["the"]]["endings"] == []
    for number, row in described.items():
        assert row["examples"]
        for word, example in zip(row["words"], row["examples"], strict=True):
            assert class_of_word[word] == number
            assert word in example.split()
            assert example.split() in sentences
    shown = command("show", "last").out
    assert "-tion" in shown
    assert described[0]["examples"][0] in shown


def test_evaluate_places_unseen_words_as_tag_does():
    run = syntope.induce(untagged(tagged_sentences(1500)), classes=6, objective="brown")
    gold = [[("we", "PRON"), ("zorfise", "VERB"), ("the", "DET"), ("zorftion", "NOUN")]]
    assert syntope.evaluate(partition=run, gold=gold).metrics["coverage"] == 0.5
    placed = syntope.evaluate(partition=run, gold=gold, place_unseen=True)
    assert (placed.metrics["many_to_one"], placed.metrics["unseen_tokens"]) == (1, 2)
    classes = syntope.tag(untagged(gold), partition=run).table("tokens")["class"]
    expected = zip(classes, ["PRON", "VERB", "DET", "NOUN"], strict=True)
    assert set(placed.table("confusion").select("class", "tag").rows()) == set(expected)
