"""The `embed` job on a corpus: each word's mean vector in context."""

from syntope_core.errors import InputError
from syntope_core.reading.tables import tabular
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.text import read_text
from syntope_jobs.embeddings import embed
from syntope_jobs.embeddings.steps import mean_vectors
from syntope_jobs.embeddings.steps.cell_sources import GRID_FILE, TABLE_FILE
from syntope_jobs.models.model import JobModel, find_model
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.embeddings import Embed
from syntope_workers.runtime.placement import Workload


def run(spec: Embed, job: Job) -> Metrics:
    """Embed a corpus's words. If the source is a grid, pass the job to `embeddings.embed`."""
    find_model(spec, job)
    if spec.grid_format != "auto" or any(_is_cells(name, spec, job) for name in spec.source):
        return embed.run(spec, job)
    if spec.site != "residual" or spec.item:
        raise InputError("--site and --item need a grid, and this is a corpus")
    if spec.outputs or spec.pooling != "model":
        raise InputError(
            "a word's vector is the mean of its tokens; --outputs and --pooling need a grid"
        )
    corpus = corpora.find(spec.source, spec, job)
    executor = job.start(spec, Workload(model_text_bytes=corpus.size))
    text = read_text(corpus, spec, job)
    n_words = int((text.vocabulary["count"] >= spec.min_count).sum())
    if not n_words:
        raise InputError(f"no word occurs {spec.min_count:,} times; lower --min-count")
    with executor.pool(job.device) as pool:
        model = JobModel(spec, job, pool)
        found = mean_vectors.mean_word_vectors(corpus, text, n_words, model, job)
        [words] = found.layout.grid.levels
        written = embed.write_vectors(
            found, "input", lambda rows: {"text": words[rows.start : rows.stop]}, job, pool
        )
        return text.metrics | written | model.metrics


def _is_cells(name: str, spec: Embed, job: Job) -> bool:
    """Whether a source is a grid file or a table of cells, and not a corpus.

    A table is a corpus if an option says so, or if it has no column that could be a factor.
    """
    if spec.text_column or spec.input_format != "auto" or not TABLE_FILE.fullmatch(name):
        return bool(GRID_FILE.fullmatch(name)) and spec.input_format == "auto"
    return len(tabular.open_table(job.inputs.file(name), spec.encoding).columns) > 1
