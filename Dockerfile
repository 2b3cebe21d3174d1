# The team server. This file has not been run under Docker; docs/teams.md says what was checked.
FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore HF_HOME=/opt/models

COPY requirements/run.txt /opt/source/requirements.txt
RUN pip install -r /opt/source/requirements.txt
COPY pyproject.toml README.md LICENSE /opt/source/
COPY src /opt/source/src
RUN pip install --no-deps /opt/source

# Indexing an empty store fetches the embedding model. That store and its key must not stay in the image.
RUN REMANENT_HOME=/opt/scratch remanent index && rm -r /opt/scratch && chmod -R a+rX /opt/models

RUN useradd --uid 10001 --create-home remanent && install -d -o remanent -g remanent -m 700 /data
USER 10001

# /data holds the signing key, the journal's lower bounds, config.toml and, without REMANENT_DB, the store.
ENV REMANENT_HOME=/data REMANENT_OFFLINE=1 REMANENT_REQUIRE_MODEL=1
VOLUME /data
EXPOSE 7437

HEALTHCHECK --interval=30s --timeout=15s --start-period=60s \
    CMD ["python", "-c", "import http.client, sys; c = http.client.HTTPConnection('127.0.0.1', 7437, timeout=10); c.request('GET', '/health'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["remanent"]
CMD ["serve", "--host", "0.0.0.0", "--port", "7437"]
