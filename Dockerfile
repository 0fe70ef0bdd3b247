FROM python:3.14-slim AS build
RUN pip install --no-cache-dir 'uv>=0.13,<0.14'
ENV UV_PROJECT_ENVIRONMENT=/opt/moji-relay UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /src
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --extra postgres --no-install-project
COPY README.md LICENSE ./
COPY relay relay
COPY adapters adapters
RUN uv sync --locked --no-dev --extra postgres --no-editable

FROM python:3.14-slim
RUN useradd --uid 10001 --user-group --no-create-home moji-relay \
    && install -d -o moji-relay -g moji-relay -m 700 /data
COPY --from=build /opt/moji-relay /opt/moji-relay
ENV PATH=/opt/moji-relay/bin:$PATH MOJI_RELAY_LISTEN=0.0.0.0:8080 XDG_STATE_HOME=/data/state
USER 10001:10001
# config.toml is read from here, so the default store lies in the volume.
WORKDIR /data
VOLUME /data
EXPOSE 8080
# Not /readyz: a restart while the store fails would drop the speech that waits for it.
HEALTHCHECK --start-period=30s --timeout=10s CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['MOJI_RELAY_LISTEN'].rpartition(':')[2])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
# Stopping may take 16 s, and Docker's default is to kill after 10: run with --stop-timeout 20.
ENTRYPOINT ["moji-relay"]
CMD ["run"]
