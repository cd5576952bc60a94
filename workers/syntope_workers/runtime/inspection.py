"""Checking that a cluster's nodes have the driver's packages, and can see the job's files."""

from collections.abc import Sequence
from importlib import metadata

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from syntope_core.errors import InputError, StorageError
from syntope_workers.runtime.capacity import Node

# The packages whose versions must be the same on every node. Polars hashes and folds words, and
# ICU finds them.
_MUST_MATCH = ("syntope", "polars", "icu4py")


def inspect_nodes(nodes: Sequence[Node], shared: Sequence[str]) -> None:
    """Raise unless each node that could work has the same packages, and sees the `shared` files.

    A node that fails to read the store gives a `StorageError`, since the store may only be down.
    """

    def inspect_node(names: Sequence[str], uris: Sequence[str]) -> tuple[dict[str, str], list[str]]:
        """A node's versions of the packages, and the URIs that it cannot see.

        It is a nested function, so that Ray sends its code to a node that may not have syntope.
        """
        from importlib import metadata

        versions = {}
        try:
            for name in names:
                versions[name] = metadata.version(name)
            from syntope_core.io import files
        except metadata.PackageNotFoundError:
            return versions, []
        return versions, [uri for uri in uris if not files.exists(uri)]

    task = ray.remote(num_cpus=0)(inspect_node)
    others = [n for n in nodes if not n.has_driver and (n.count("CPU") or n.count("GPU"))]
    answers = [
        task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node.id, soft=True)).remote(
            _MUST_MATCH, shared
        )
        for node in others
    ]
    for node, answer in zip(others, answers, strict=True):
        where = f"the node {node.name}"
        try:
            versions, unseen = ray.get(answer)
        except OSError as error:
            raise StorageError(
                f"{where} cannot read the store; if that is up, give the node the AWS settings "
                f"({getattr(error, 'cause', error)})"
            ) from None
        for name in _MUST_MATCH:
            ours = metadata.version(name)
            if versions.get(name) != ours:
                has = f"{name} {versions[name]}" if name in versions else f"no {name}"
                raise InputError(f"{where} has {has}; install {name} {ours} on every node")
        if unseen:
            raise InputError(
                f"{where} cannot see {unseen[0]}; keep the store and the inputs on S3, "
                "or in a shared folder"
            )
