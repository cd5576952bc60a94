"""Messages and help as pages word them."""

import re

import pytest

from syntope.pages.wording import for_page
from syntope.server import job_forms
from syntope_jobs.specs import KINDS

UPLOADS = "uploads/0123456789abcdef0123"


@pytest.mark.parametrize(
    ("message", "on_a_page"),
    [
        ("add --tag-column, or --no-spelling", "add “Tag column”, or “Spelling” off"),
        ("/data/a.txt, line 3: word/TAG or 1/2", "a.txt, line 3: word/TAG or 1/2"),
        (f"/data/a.txt and /My Work/{UPLOADS}/my b.txt differ", "a.txt and my b.txt differ"),
        (f"s3://team/{UPLOADS}/a.zip has upload:0123456789abcdef0123/b", "a.zip has b"),
        ("'--case' or \"/usr/l'eau\" is no tag", "'--case' or \"/usr/l'eau\" is no tag"),
        ("add --case. As read: ls --case /usr/bin", "add “Case”. As read: ls --case /usr/bin"),
        ("it has 3 tags; `syntope ask` finds more", "it has 3 tags"),
        ("only 6 are shown; for more, raise --files", "only 6 are shown"),
        ("it has none; give --labels", "it has none; give “Labels”"),
        ("use a tagger from `train --lemmas`", "use a tagger from train with “Lemmas”"),
        ("such as /kæt/, --and or /a/.", "such as /kæt/, --and or /a/."),
        ("see https://example.org/a/b", "see https://example.org/a/b"),
    ],
)
def test_options_become_labels_and_files_names_and_a_users_text_stays(message, on_a_page):
    assert for_page(message) == on_a_page


@pytest.mark.parametrize("spec", KINDS.values())
def test_a_forms_help_names_no_flag(spec):
    fields = job_forms.fields_of(spec).values()
    for text in [job_forms.purpose_of(spec), *(field.about for field in fields)]:
        assert not re.search(r"--[a-z]|standard input|`syntope", text), text
