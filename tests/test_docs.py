import doctest
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from syntope.cli import arguments
from syntope_core.store.schemas import SCHEMAS
from syntope_jobs import specs
from syntope_jobs.specs import jobfile
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_COMMANDS = (
    "classes commands embeddings find input labelling lemmas models service store tables tagger "
    "tokens tutorial"
)


@pytest.mark.parametrize(("verb", "parser"), arguments.parsers()[1].items())
def test_every_command_and_option_is_documented(verb, parser):
    page = (ROOT / "docs/commands.md").read_text()
    assert re.search(rf"`{verb}[ `]", page)
    for action in parser._actions[1:]:
        flags = action.option_strings
        assert not flags or any(re.search(rf"{flag}(?![\w-])", page) for flag in flags), flags


@pytest.mark.parametrize("table", SCHEMAS)
def test_every_column_is_documented(table):
    [row] = re.findall(rf"^\| `{table}` \|.*", (ROOT / "docs/tables.md").read_text(), re.MULTILINE)
    assert [column for column in SCHEMAS[table].names if f"`{column}`" not in row] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
    assert page == PAGES[0] or f"docs/{page.name}" in PAGES[0].read_text()


@pytest.mark.parametrize("path", sorted(ROOT.glob("jobs/examples/*.yaml")), ids=lambda p: p.name)
def test_an_example_is_a_valid_job(path):
    job = jobfile.read(str(path))
    kind = job.pop("kind")
    assert specs.build(kind, job).kind == kind


def test_the_example_of_scoring_runs_as_it_is(command):
    result = command("run", ROOT / "jobs/examples/two-sentences.yaml", "--json").json
    assert result["metrics"]["abstraction"] == 1


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{name}.md" for name in WITH_COMMANDS.split())]
)
def test_the_commands_that_a_reader_types_are_valid(page):
    lines = [
        shlex.split(line, comments=True) for line in "".join(code_blocks(page, "sh")).split("\n")
    ]
    commands = [
        line[1:]
        for line in lines
        if line[:1] in (["./run"], ["syntope"]) and line[1:] not in ([], ["test"])
    ]
    assert commands
    for words in commands:
        arguments.parsers()[0].parse_args(words)
        assert all((ROOT / word).exists() for word in words if word.startswith("jobs/"))


def test_the_readme_makes_a_tagger(tmp_path, monkeypatch):
    monkeypatch.delenv("SYNTOPE_STORE", raising=False)
    shutil.copytree(ROOT / "jobs/examples", tmp_path / "jobs/examples")
    python = shlex.quote(sys.executable)
    [script] = [block for block in code_blocks("README.md", "sh") if "./run train" in block]
    script = script.replace("python3 ", f"{python} ").replace("./run ", f"{python} -m syntope ")
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    tags = re.findall(r"^\d+\t\S+\t_\t(\w+)\t", done.stdout, re.MULTILINE)
    assert tags == ["DET", "NOUN", "VERB", "DET", "ADJ", "NOUN", "PUNCT"], done.stdout


def test_the_python_examples_run_as_they_are(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SYNTOPE_STORE", raising=False)
    shutil.copytree(ROOT / "jobs/examples", "jobs/examples")
    jobs, taggers, grid, applied, information, interactions = code_blocks(
        "docs/python.md", "python"
    )
    names = {}
    exec(jobs + interactions, names)
    assert len(names["store"].runs()) == 3
    assert names["w"].grad.any()
    exec(taggers, names)
    assert names["tags"] == ["NOUN", "VERB", "NOUN"]
    exec(grid, names)
    assert names["run"].metrics["holdout_r2"] < 0 < names["run"].metrics["additive_share"]
    exec(applied, names)
    assert (names["labels"].shape, names["without_object"].shape) == ((2, 7), (2, 7, 8))
    example = doctest.DocTestParser().get_doctest(information, names, "python.md", None, 0)
    assert doctest.DocTestRunner().run(example) == (0, 2)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_link_to_a_section_names_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text()):
        target = page.parent / file if file else page
        headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
