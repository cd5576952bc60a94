"""`tag --after`: which files are left to tag, and which earlier documents they supersede.

Every `tag` run writes the table `files`, of all that its series has read. A file's `path` is where
the user has it, and `file` is where its documents say they were read. The two differ once a file
has been staged for a cluster, or found again in another folder.

A file counts as read if it has its earlier content. So does one in another folder that has the name
and the content of a file that the job is not given. Under a new name, a file is tagged anew, since
ids are made of names.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

import polars as pl

from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError, excerpt
from syntope_core.io import files, parquet
from syntope_core.io.sources import failures_named
from syntope_core.reading.tracing import NO_IDS
from syntope_core.store import input_copies, series
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore
from syntope_core.store.schemas import SCHEMAS
from syntope_jobs.runs.inputs import Inputs
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.runs.report import Report
from syntope_jobs.specs.tagging import Tag
from syntope_jobs.tagging.steps import earlier_run
from syntope_jobs.tagging.steps.token_tables import Rows
from syntope_workers.corpus.digests import digests_of
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.executor import Executor

_STEM = pl.col("path").str.replace(r"(?i)\.(gz|bz2|xz|zst)$", "")
_COUNTS = ("sentences", "tokens", "unseen_tokens")  # the metrics of a run with nothing to tag
_IDS = ["document", "file", "tokens"]  # the columns of `documents` that are compared


@dataclass(frozen=True)
class Earlier:
    """The runs that a job comes after, which may be none, and the files that they have read."""

    store: RunStore
    runs: list[Manifest]  # oldest first
    corpus: Corpus  # all that the job is given
    names: list[str]  # the files, folders and globs that give it, as the user has them
    known: pl.DataFrame  # the last one's table `files`
    listed: pl.DataFrame  # the corpus in the same columns, with a digest if it takes no reading
    emptied: set[str]  # the paths of files that have no bytes, and so are not listed
    tags_from: str

    @property
    def n_sentences(self) -> int:
        """Sentences are numbered through the whole series."""
        return sum(run.metrics["sentences"] for run in self.runs)

    @property
    def most_bytes(self) -> int:
        """The most that may be left to tag, as far as it shows without reading a file."""
        return _only(self.corpus, self.listed.join(self.known, on="digest", how="anti")).size

    def are_gone(self, paths: Iterable[str]) -> set[str]:
        """Those of some earlier files that are known to be no longer where they were."""
        is_staged = (self.listed["path"] != self.listed["file"]).any()

        def is_gone(path: str) -> bool:
            if files.is_under(path, [f"{self.store.uri}/cache"]):  # the copy of standard input
                return False
            if is_staged and files.is_local(path):  # the user's disk is not this machine's
                return any(_would_list(name, path) for name in self.names)
            with failures_named(path):
                return not _is_file(path)

        unlisted = sorted({*paths} - {*self.listed["path"]})
        answers = files.side_by_side(is_gone, unlisted, self.listed["file"][0])
        return {path for path, answer in zip(unlisted, answers, strict=True) if answer}


def _would_list(name: str, path: str) -> bool:
    """Whether a folder or a glob covers a path."""
    return path.startswith(name.rstrip("/") + "/") or PurePosixPath(path).match(name)


def _is_file(path: str) -> bool:
    """Unlike `files.exists`, this raises if a local file cannot be looked at."""
    try:
        return stat.S_ISREG(os.stat(path).st_mode) if files.is_local(path) else files.exists(path)
    except (FileNotFoundError, NotADirectoryError):
        return False


@dataclass(frozen=True)
class Sequel:
    """What a job adds to the runs before it."""

    earlier: Earlier
    corpus: Corpus  # the files to tag, which may be none
    files: pl.DataFrame  # the new table `files`
    outdated: list[str]  # each earlier `file` that has changed or been renamed

    def checked(self, shards: Iterable[Rows]) -> Iterator[Rows]:
        """The same rows, for a job that writes no tables. Their ids are checked at the end."""
        ids = []
        for tokens, documents in shards:
            ids.append(documents.select(_IDS))
            yield tokens, documents
        self.replaced(ids)

    def replaced(self, documents: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """The table `replaced`, given the `_IDS` of the job's own documents."""
        store = self.earlier.store
        own = pl.concat([_no_rows("documents").select(_IDS), *documents])
        found = [_no_rows("documents").select(*_IDS, earlier_run="document")]
        is_outdated = pl.col("file").is_in(self.outdated)
        is_repeated = pl.col("document").is_in(own["document"].implode())
        for run, left_out in series.together(store, self.earlier.runs[-1:]):
            for part in store.parts(run, "documents") if len(own) or self.outdated else []:
                rows = pl.DataFrame(parquet.read(part, _IDS)).filter(is_outdated | is_repeated)
                rows = rows.filter(~pl.col("document").is_in(left_out.implode()))
                found.append(rows.with_columns(earlier_run=pl.lit(run.run)))
        superseded = pl.concat(found)
        self._require_moved(
            superseded.filter(~is_outdated).join(
                own, "document", suffix="_new", maintain_order="left"
            )
        )
        return superseded.select("earlier_run", "document")

    def _require_moved(self, pairs: pl.DataFrame) -> None:
        """Refuse pairs of an earlier and a new document with one id, unless the document has moved.

        Then its earlier file is gone. But so may be yesterday's, whose ids start again today. That
        shows where several documents, and most of them, have another number of tokens.
        """
        firsts = pairs.unique("file", keep="first", maintain_order=True)
        places = firsts.join(self.earlier.known, on="file", maintain_order="left")
        gone = self.earlier.are_gone(places["path"])
        clashes = places.filter(~pl.col("path").is_in(gone))
        unlike = pairs.filter(pl.col("tokens") != pl.col("tokens_new"))
        if clashes.is_empty() and len(unlike) > max(len(pairs) / 2, 1):
            clashes = unlike.head(1).join(self.earlier.known, on="file")
        for clash in clashes.iter_rows(named=True):
            raise InputError(
                f"two documents have the id {excerpt(clash['document'])}: one in "
                f"{input_copies.original(clash['file_new'])}, and one in {clash['path']}, which "
                f"run {clash['earlier_run']} tagged. To tag a document anew, change its own file. "
                f"If ids start again in each file, begin a series with --id-column {NO_IDS}"
            )

    def record(self, job: Job, metrics: Metrics) -> Metrics:
        """Write the tables `files` and `replaced`, once the job has written its `documents`."""
        job.tables.new_part("files").write(self.files.to_arrow())
        metrics = metrics | {"tags_from": self.earlier.tags_from}
        if not self.earlier.runs:
            return metrics
        for table in {"tokens", "documents"} - {*job.tables.parts}:
            like = next(self.earlier.store.page(self.earlier.runs[-1], table, limit=0)[0])
            lacking = {*SCHEMAS[table].names} - {*like.column_names}
            job.tables.new_part(table, without=lacking).write(like)
        parts = job.tables.uris("documents")
        replaced = self.replaced(pl.DataFrame(parquet.read(part, _IDS)) for part in parts)
        job.tables.new_part("replaced").write(replaced.to_arrow())
        return (
            dict.fromkeys(_COUNTS, 0)
            | metrics
            | {
                "after": self.earlier.runs[-1].run,
                "tagged_files": len(self.corpus.sources),
                "replaced_documents": len(replaced),
            }
        )


def find(spec: Tag, corpus: Corpus, store: RunStore, inputs: Inputs) -> tuple[Earlier, Tag]:
    """Find and check the run of --after, once the tagger or the partition has been found.

    The spec that is returned has that run's id, since its name may also be that of a folder.
    """
    tags_from = earlier_run.source_of_tags(spec, inputs)
    runs, known = [], _no_rows("files")
    if spec.after:
        run = earlier_run.find(spec, tags_from, store)
        runs, known = series.up_to(store, run), store.table(run, "files")
        spec = spec.model_copy(update={"after": run.run})
        inputs.resolved[run.run] = run.run  # so that it is not deleted meanwhile

    rows = [(it.uri, input_copies.original(it.uri), it.size, it.stamp) for it in corpus.sources]
    listed = pl.DataFrame(rows, known.drop("digest").schema, orient="row")
    listed = listed.join(
        known.drop("file"), on=["path", "size", "stamp"], how="left", maintain_order="left"
    )
    etag = pl.when(pl.col("file").str.starts_with("s3://")).then("stamp")
    listed = listed.with_columns(pl.coalesce("digest", etag))
    names = [input_copies.original(inputs.resolved[name]) for name in spec.corpus]
    return Earlier(store, runs, corpus, names, known, listed, inputs.empty_files, tags_from), spec


def left_to_tag(earlier: Earlier, executor: Executor, report: Report) -> Sequel:
    """Compare the corpus with what was read before. Workers read the files whose stamps are new."""
    listed = _with_digests(earlier.listed, earlier.corpus, executor)
    outdated = _outdated(earlier, listed)
    valid = earlier.known.filter(~pl.col("file").is_in(outdated))
    read = _read_before(valid, listed)
    fresh = listed.join(read, on="path", how="anti")
    table = pl.concat([valid, read.select(valid.columns), fresh]).unique("path", keep="last")
    if earlier.runs:
        report.say(f"{len(fresh):,} of {len(listed):,} file(s) are new or have changed")
    return Sequel(earlier, _only(earlier.corpus, fresh), table.sort("path"), outdated)


def _read_before(known: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """The listed files that have been read, each with its `file` and its `earlier_path`.

    Each earlier `file` stands for only one of them, so a copy that is given too has not been read.
    """
    is_listed = pl.col("path").is_in(listed["path"].implode())
    known = known.select("file", "digest", earlier_path="path", is_listed=is_listed)
    is_copy = ~pl.col("file").str.ends_with(pl.col("earlier_path"))
    known = known.sort(is_copy, maintain_order=True)
    listed = listed.drop("file")
    in_place = known.with_columns(path="earlier_path").join(
        listed, on=["path", "digest"], maintain_order="left"
    )
    in_place = in_place.unique("file", keep="first")

    def in_turn(rows: pl.DataFrame, path: str) -> pl.DataFrame:
        named = rows.with_columns(name=_name(path))
        return named.with_columns(turn=pl.int_range(pl.len()).over("name", "digest"))

    absent = known.filter(~pl.col("is_listed").any().over("file")).unique("file", keep="last")
    others = listed.join(in_place, on="path", how="anti")
    elsewhere = in_turn(absent.sort("file"), "earlier_path").join(
        in_turn(others.sort("path"), "path"), on=["name", "digest", "turn"]
    )
    return pl.concat([in_place, elsewhere.select(in_place.columns)])


def _outdated(earlier: Earlier, listed: pl.DataFrame) -> list[str]:
    """Each earlier `file` that has changed, or that is gone and has become a file to be tagged."""
    known = earlier.known
    now = known.join(listed, on="path", how="left")
    changed = now.filter(
        (pl.col("digest") != pl.col("digest_right")) | pl.col("path").is_in(earlier.emptied)
    )
    read = _read_before(known, listed)
    unread = listed.join(read, on="path", how="anti")

    # A file that was edited as its folder moved is known by the others, if they are the majority.
    sizes = known.group_by(folder=_folder("path")).agg(n_files=pl.len())
    moves = read.group_by(folder=_folder("earlier_path"), to=_folder("path")).len()
    moves = moves.join(sizes, on="folder").filter(2 * pl.col("len") > pl.col("n_files"))
    edited = unread.with_columns(to=_folder("path")).join(moves, on="to")
    old_paths = edited.select(path=pl.col("folder") + _name("path"))
    # One that was compressed or unpacked is known by the rest of its name.
    stems = pl.concat([old_paths, unread.select("path")]).select(_STEM).to_series()

    has_twin = pl.col("digest").is_in(unread["digest"].implode())
    suspects = known.filter((has_twin | _STEM.is_in(stems.implode())).any().over("file"))
    suspects = suspects.join(read, on="file", how="anti")
    is_gone = pl.col("path").is_in(earlier.are_gone(suspects["path"]))
    return [*changed["file"], *suspects.filter(is_gone.all().over("file"))["file"]]


def _name(column: str) -> pl.Expr:
    return pl.col(column).str.extract("([^/]*)$")


def _folder(column: str) -> pl.Expr:
    return pl.col(column).str.strip_suffix(_name(column))


def _with_digests(listed: pl.DataFrame, corpus: Corpus, executor: Executor) -> pl.DataFrame:
    unread = _only(corpus, listed.filter(pl.col("digest").is_null()))
    tasks = (Task(digests_of, batch.sources) for batch in unread.batches())
    digests = pl.Series([each for some in executor.run(tasks) for each in some], dtype=pl.String)
    places = listed["digest"].is_null().arg_true()
    return listed.with_columns(listed["digest"].scatter(places, digests))


def _only(corpus: Corpus, rows: pl.DataFrame) -> Corpus:
    wanted = set(rows["file"])
    return Corpus(tuple(it for it in corpus.sources if it.uri in wanted), corpus.options)


def _no_rows(table: str) -> pl.DataFrame:
    return pl.DataFrame(SCHEMAS[table].empty_table())
