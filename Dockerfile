# The ledger's server. See docs/ledger-server.md.

# The full image has a compiler, for the vault's kernel.
FROM python:3.13 AS build
ARG EXTRAS=server,llm
COPY packages/core-vault /src/core-vault
COPY packages/core-ledger /src/core-ledger
RUN python -m venv /opt/ledger \
    && /opt/ledger/bin/pip install --no-cache-dir /src/core-vault "/src/core-ledger[${EXTRAS}]"

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home --home-dir /data ledger
COPY --from=build /opt/ledger /opt/ledger
ENV PATH=/opt/ledger/bin:$PATH
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8765
HEALTHCHECK CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8765/health')"]
ENTRYPOINT ["core-ledger"]
CMD ["serve", "memory.db", "--host", "0.0.0.0"]
