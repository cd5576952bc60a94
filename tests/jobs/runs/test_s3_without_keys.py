"""A public bucket can be read with no AWS keys, and a private one asks for them."""

import json
import os
from collections import Counter

import pytest

import syntope
from syntope_core.io import files, s3
from tests import languages
from tests import s3 as s3_server

SENTENCES = languages.sentences(50)


@pytest.fixture(scope="module")
def buckets(tmp_path_factory):
    """The same corpus in s3://public, which anyone may read and list, and in s3://bucket."""
    statement = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": ["arn:aws:s3:::public", "arn:aws:s3:::public/*"],
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    with s3_server.server(tmp_path_factory.mktemp("s3")):
        s3.filesystem().mkdir("public")
        s3.filesystem().call_s3("put_bucket_policy", Bucket="public", Policy=policy)
        for bucket in ("public", "bucket"):
            files.write(f"s3://{bucket}/corpus/a.txt", languages.text(SENTENCES).encode())
        yield


@pytest.fixture(autouse=True)
def no_keys(buckets, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        if name not in ("AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION", "AWS_EC2_METADATA_DISABLED"):
            monkeypatch.delenv(name)
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, "absent")
    s3.S3.clear_instance_cache()


@pytest.mark.parametrize("corpus", ["corpus/", "corpus/a.txt", "corpus/*.txt"])
def test_a_public_corpus_is_counted(corpus):
    run = syntope.count(f"s3://public/{corpus}", ray="off")
    words = Counter(word for sentence in SENTENCES for word in sentence)
    assert dict(run.table("vocabulary").rows()) == words


def test_a_private_corpus_asks_for_keys(command):
    outcome = command("count", "s3://bucket/corpus/a.txt", "--ray", "off")
    assert outcome.status == 1
    assert "needs keys, and none were found; set AWS_ACCESS_KEY_ID" in outcome.err


def test_half_a_key_is_not_taken_for_none(command, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3_server.KEY)
    outcome = command("count", "s3://public/corpus/a.txt", "--ray", "off")
    assert outcome.status == 1
    assert "AWS_SECRET_ACCESS_KEY" in outcome.err and "Traceback" not in outcome.err


@pytest.mark.parametrize("first", [files.exists, files.read, files.names_in])
def test_keys_that_were_not_found_at_first_are_used_once_they_are_needed(monkeypatch, first):
    assert files.exists("s3://public/corpus/a.txt")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3_server.KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3_server.SECRET)
    assert first("s3://bucket/corpus" + ("" if first is files.names_in else "/a.txt"))
    files.write("s3://bucket/written", b"signed")
    assert files.read("s3://bucket/written") == b"signed"
