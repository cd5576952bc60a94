"""The files in deploy/s3/: the rights that syntope needs, and the rule for abandoned uploads."""

import json
import os
from unittest.mock import patch

import botocore.session
import pytest
from botocore.validate import validate_parameters

import syntope
from syntope_core.io import files, s3
from tests import languages
from tests import s3 as s3_server
from tests.conftest import ROOT
from tests.deployment import compose

CORPUS, STORE = "s3://bucket/inputs/", "s3://bucket/store"


def load(name):
    return json.loads((ROOT / "deploy/s3" / name).read_text().replace("your-bucket", "bucket"))


@pytest.fixture(scope="module")
def only_the_policy(tmp_path_factory):
    """MinIO, and temporary keys that have the policy's rights and no others."""
    compose.program("minio")  # moto's server does not enforce policies
    with s3_server.server(tmp_path_factory.mktemp("s3")):
        files.write(f"{CORPUS}a.txt", languages.text(languages.sentences(50)).encode())
        tokens = botocore.session.get_session().create_client(
            "sts", endpoint_url=os.environ["AWS_ENDPOINT_URL"]
        )
        keys = tokens.assume_role(
            RoleArn="arn:aws:iam::000000000000:role/ignored-by-minio",
            RoleSessionName="syntope",
            Policy=json.dumps(load("policy.json")),
        )["Credentials"]
        settings = {
            "AWS_ACCESS_KEY_ID": keys["AccessKeyId"],
            "AWS_SECRET_ACCESS_KEY": keys["SecretAccessKey"],
            "AWS_SESSION_TOKEN": keys["SessionToken"],
        }
        with patch.dict(os.environ, settings):
            s3.S3.clear_instance_cache()
            yield


def test_the_policy_is_enough_to_run_query_delete_and_clean(only_the_policy, command):
    run = syntope.count(CORPUS, ray="off", store=STORE)
    assert syntope.Store(STORE).query("select count(*) from vocabulary").item() > 0
    assert command("delete", run.id, "--store", STORE).status == 0
    assert command("clean", "--store", STORE).status == 0
    assert s3.filesystem().find("bucket/store") == ["bucket/store/store.json"]


def test_the_policy_keeps_the_inputs_from_being_changed(only_the_policy):
    with pytest.raises(OSError, match="Denied"):
        files.write(f"{CORPUS}a.txt", b"")
    with pytest.raises(OSError, match="Denied"):
        files.remove(CORPUS)


def test_the_lifecycle_rule_fits_the_schema_of_s3_and_expires_no_file():
    """MinIO has no such rule to try it on."""
    model = botocore.session.get_session().get_service_model("s3")
    shape = model.operation_model("PutBucketLifecycleConfiguration").input_shape
    configuration = load("lifecycle.json")
    validate_parameters({"Bucket": "bucket", "LifecycleConfiguration": configuration}, shape)
    [rule] = configuration["Rules"]
    assert rule.keys() == {"ID", "Status", "Filter", "AbortIncompleteMultipartUpload"}
    assert f"s3://bucket/{rule['Filter']['Prefix']}" == f"{STORE}/"
