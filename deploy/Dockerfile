# One image for the head, the workers and the API. Build it from the repository's root.

# cpu or cuda. PyPI's torch brings the CUDA libraries, so both variants share a base.
ARG DEVICE=cpu

FROM python:3.11-slim-bookworm AS base
ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
COPY constraints.txt /opt/syntope/

FROM base AS cpu
RUN pip install --constraint /opt/syntope/constraints.txt \
    --index-url https://download.pytorch.org/whl/cpu torch

FROM base AS cuda
RUN pip install --constraint /opt/syntope/constraints.txt torch
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM ${DEVICE}
# No virtual environment: Ray Jobs starts drivers with the `python` on any shell's PATH.
RUN --mount=target=/source \
    pip install --constraint /opt/syntope/constraints.txt /source \
    && useradd --create-home --uid 1000 syntope
COPY jobs/examples /opt/syntope/examples

USER 1000
WORKDIR /home/syntope
# With reports off, `ray start` still sends one, unless the URL for it is not a URL.
ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=off \
    HF_HOME=/home/syntope/models \
    NUMBA_CACHE_DIR=/home/syntope/kernels \
    PYTHONUNBUFFERED=1

# Without this file, Ray's dashboard asks cloud metadata services where it runs.
RUN echo '{}' > ray_bootstrap_config.yaml && mkdir -p "$HF_HOME"

# Compile the kernels now, which saves each new container half a minute.
RUN python -c "from syntope.demo import sentences; print(*sentences(), sep='\n')" > /tmp/warm.txt \
    && syntope induce /tmp/warm.txt --classes 8 --ray off --store /tmp/warm \
    && rm -r /tmp/warm /tmp/warm.txt

EXPOSE 8000
CMD ["syntope", "--help"]
