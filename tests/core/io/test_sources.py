"""Finding the files behind a folder or a glob."""

import errno
import os

import pytest

from syntope_core.errors import Forbidden, InputError
from syntope_core.io import files, sources


def found(name, **options):
    return [os.path.relpath(source.uri) for source in sources.find([name], **options)[0]]


@pytest.mark.parametrize("name", ["data", "data/*/*.txt", "data/**/*.txt", "data/*"])
def test_a_folder_that_cannot_be_listed_is_refused_by_its_name(write, monkeypatch, name):
    for folder in ("open", "shut"):
        write(f"data/{folder}/a.txt", "a")
    scandir = os.scandir

    def as_another_user(path):  # root may list any folder
        if str(path).endswith("shut"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", as_another_user)
    with pytest.raises(InputError, match="data/shut: cannot be read"):
        found(name)


@pytest.mark.parametrize("name", ["data", "data/**/*.txt"])
def test_a_linked_folder_is_read_once_and_a_loop_is_not_followed(write, name):
    for file in ("data/a.txt", "elsewhere/b.txt", "beside.txt"):
        write(file, "a")
    links = {"data/l": "../elsewhere", "data/m": "l", "data/up": "..", "elsewhere/back": "../data"}
    for link, target in links.items():
        os.symlink(target, link)
    assert found(name) == ["data/a.txt", "data/l/b.txt"]


def test_a_link_out_of_what_is_permitted_is_refused_unlisted(write):
    write("data/a.txt", "a")
    write("elsewhere/secret.txt", "a")
    os.symlink("../elsewhere", "data/link")

    def permit(uri):
        if not files.is_under(uri, ["data"]):
            raise Forbidden(uri)

    with pytest.raises(Forbidden, match=r"data/link$"):
        found("data", permit=permit)


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("d/*.txt", ["a.txt"]),
        ("d/?/b.*", ["x/b.csv", "x/b.txt"]),
        ("d/[x]", ["x/b.csv", "x/b.txt", "x/y/c.txt"]),
        ("d/**/*.txt", ["a.txt", "x/b.txt", "x/y/c.txt"]),
        ("d/**/y", ["x/y/c.txt"]),
        ("*/x/y/c.txt", ["x/y/c.txt"]),
    ],
)
def test_a_glob_matches_files_and_whole_folders(write, pattern, names):
    for name in ("a.txt", "x/b.txt", "x/b.csv", "x/y/c.txt"):
        write(f"d/{name}", "a")
    assert found(pattern) == [f"d/{name}" for name in names]


def test_a_text_whose_name_only_resembles_a_licences_or_a_stores_is_read(write):
    texts = ["authors/dickens.txt", "citation_0042.txt", "license-plates.txt", "shop/reviews.txt"]
    for name in [*texts, "LICENSE-MIT", "license.txt", "README_fr.md", "shop/store.json"]:
        write(f"d/{name}", "a")
    assert found("d") == [f"d/{name}" for name in texts]


def test_an_empty_file_is_left_out_beside_others_and_refused_alone(write):
    empty, full = str(write("sentences.jsonl", "")), str(write("words.csv", "a,X\n"))
    found, left_out = sources.find([full, empty])
    assert [source.uri for source in found] == [full]
    assert left_out["empty"] == [empty]
    with pytest.raises(InputError, match="the file is empty"):
        sources.find([empty])
