# One image for every role. BASE is any Debian-like image with Python 3.14 or later.
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
# To build offline, mount a directory of wheels and one of weights, and pass PIP_NO_INDEX=1,
# PIP_FIND_LINKS=DIRECTORY and TIMBREL_WEIGHTS=DIRECTORY.
ARG PIP_NO_INDEX=""
ARG PIP_FIND_LINKS=""
RUN [ -n "$PIP_NO_INDEX" ] || { apt-get update && apt-get install -y --no-install-recommends g++; }
RUN python3 -m venv /opt/timbrel
# Annoy's own flags without -march=native, which would tie the image to the builder's processor.
ENV ANNOY_COMPILER_ARGS=-O3,-ffast-math,-fno-associative-math,-fpermissive,-std=c++14,-DANNOYLIB_MULTITHREADED_BUILD \
    PATH=/opt/timbrel/bin:$PATH \
    PIP_NO_CACHE_DIR=1 \
    TIMBREL_CACHE=/opt/timbrel/cache
WORKDIR /source
COPY pyproject.toml constraints.txt ./
RUN python -c "import tomllib; \
print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
    > requirements.txt && pip install --requirement requirements.txt --constraint constraints.txt
COPY . .
# The build fails unless it gets these. On Python 3.15, only musicnn has a runtime.
ARG ENCODERS="musicnn yamnet minilm"
ARG TIMBREL_WEIGHTS=""
ARG TIMBREL_WEIGHTS_URL=""
RUN pip install --no-deps . && timbrel encoders install $ENCODERS \
    && TIMBREL_OFFLINE=1 python -c "from timbrel.common.core.settings import Settings; \
from timbrel.feature.registry import prepare_extractors; prepare_extractors(Settings.read_environment())"

FROM ${BASE}
COPY --from=build /opt/timbrel /opt/timbrel
RUN install -d -o 10001 -g 10001 /data
# With glibc's default, each of a server's threads keeps the memory of its largest request.
ENV MALLOC_ARENA_MAX=2 \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/numba \
    PATH=/opt/timbrel/bin:$PATH \
    TIMBREL_CACHE=/opt/timbrel/cache \
    TIMBREL_HOME=/data
USER 10001:10001
ENTRYPOINT ["timbrel"]
CMD ["--help"]
