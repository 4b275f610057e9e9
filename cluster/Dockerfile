# Build from the repository's root: docker build -f cluster/Dockerfile -t compstat-dist .
# Jobs travel as bytecode, so this must be the minor version of the Python that submits them.
ARG PYTHON_VERSION=3.13
FROM python:${PYTHON_VERSION}-slim

COPY . /src
RUN pip install --no-cache-dir "/src[s3,tls,dashboard]" -r /src/cluster/requirements.txt

RUN useradd --create-home --uid 1000 compstat && install -d -o compstat -g compstat /results
USER 1000
WORKDIR /home/compstat
CMD ["compstat", "--help"]
