"""`embed`, where each of a corpus's tokens is a replicate of its cell."""

from syntope_jobs.embeddings.steps import (
    cell_sources,
    token_options,
    token_sample,
    token_statistics,
)
from syntope_jobs.embeddings.steps.embedder import Embedder
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.embeddings import Embed


def embed(spec: Embed, job: Job) -> Metrics:
    """Write each cell's mean vector, count and scatter, and the covariance of all the tokens."""
    source, pooling = token_options.find_tokens(spec, job)
    executor = job.start(spec, token_options.workload_of(source))
    sample = token_sample.sample(source, spec, job)
    with executor.pool(job.device) as pool:
        model = Embedder(spec, job, pool)
        layers = model.chosen_layers(model.description(), spec.site)
        found = token_statistics.of_model(sample, model, layers, pooling, job)
        token_statistics.write_tables(found, sample.examples, job)
    cell_sources.write_factors(sample.grid, "input", job)
    written = {"vectors": len(sample.counts), "dimension": found.dimension, "layers": list(layers)}
    return sample.metrics | written | model.metrics
