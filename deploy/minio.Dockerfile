# MinIO for compose.yaml. Its makers have stopped publishing images, so this one is made from
# conda-forge's build, which the tests use too. IMAGE can name another image to use in its place.
ARG IMAGE=packaged

FROM mambaorg/micromamba:2 AS packaged
# As in MinIO's own image, so that a volume that it wrote can still be used.
USER root
RUN micromamba install --yes --name base --override-channels --channel conda-forge \
    minio-server=2025.01.20.14.49.07 \
    && micromamba clean --all --yes
ENTRYPOINT ["/opt/conda/bin/minio"]

FROM ${IMAGE}
