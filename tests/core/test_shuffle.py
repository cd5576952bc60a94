"""Every receiver of a shuffle gets its batches in order, in a number of reads that stays small."""

import pyarrow as pa
import pytest

from syntope_core.errors import DamagedFile
from syntope_core.io import buckets, shuffle


def send(folder, n_senders, n_buckets):
    uris = [f"{folder}/scratch/sent/{sender}.arrow" for sender in range(n_senders)]
    for sender, uri in enumerate(uris):
        rows = [[1000 * sender + bucket] * (bucket % 3) for bucket in range(n_buckets)]
        batches = [pa.record_batch({"n": pa.array(row, pa.int64())}) for row in rows]
        buckets.write(uri, batches, compress=sender % 2 == 1)
    return uris


@pytest.mark.parametrize(
    ("n_senders", "n_buckets", "n_rounds"), [(3, 50, 0), (20, 2, 0), (9, 7, 1), (21, 23, 2)]
)
def test_each_receiver_gets_its_batches_in_order(tmp_path, n_senders, n_buckets, n_rounds):
    uris = send(tmp_path, n_senders, n_buckets)
    rounds, inboxes = shuffle.plan(uris, n_buckets, f"{tmp_path}/scratch/bundles", most_files=4)
    assert len(rounds) == n_rounds
    for bundles in rounds:
        for bundle in bundles:
            shuffle.write_bundle(bundle)
    assert [[batch["n"].to_pylist() for batch in inbox.read()] for inbox in inboxes] == [
        [[1000 * sender + bucket] * (bucket % 3) for sender in range(n_senders)]
        for bucket in range(n_buckets)
    ]


@pytest.mark.parametrize("width", [30, 300, 3000])
def test_the_reads_for_each_sender_stay_bounded_on_s3(width):
    rounds, inboxes = shuffle.plan(["s3://store/sent"] * width, width, "s3://store/bundles")
    readers = [*inboxes, *(bundle for bundles in rounds for bundle in bundles)]
    assert max(len(reader.uris) for reader in readers) <= 32
    assert sum(len(reader.uris) for reader in readers) <= 3 * 32 * width


def test_a_bundle_does_not_pass_on_damage(tmp_path):
    uris = send(tmp_path, 2, 3)
    with open(uris[1], "r+b") as file:
        file.write(b"damage")
    with pytest.raises(DamagedFile):
        shuffle.write_bundle(shuffle.Bundle(uris, range(3), f"{tmp_path}/scratch/bundle.arrow"))
