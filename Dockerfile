# Any Debian or Ubuntu will do. It only builds: none of it but the C library and
# the certificate authorities reaches the image.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS build
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists
WORKDIR /tensord

# The dependencies have a layer of their own. The pattern also takes the copy of
# micromamba that `./dev image` offers; without it, the script fetches one.
COPY environment.yml scripts/environment.sh .env/bin/micromamb[a] /usr/local/bin/
# Behind a proxy with its own authority, pass --secret id=ca,src=BUNDLE.
RUN --mount=type=secret,id=ca \
    if [ -f /run/secrets/ca ]; then \
      export MAMBA_SSL_VERIFY=/run/secrets/ca CURL_CA_BUNDLE=/run/secrets/ca; \
    fi \
    && mv /usr/local/bin/environment.yml . \
    && bash -ec 'source /usr/local/bin/environment.sh; use_environment build'

COPY . .
RUN bash -euo pipefail -c \
    'for script in scripts/*.sh; do source "$script"; done; build; stage_root /root-fs'

FROM scratch
LABEL org.opencontainers.image.title="tensord" \
      org.opencontainers.image.description="A CPU inference server for ONNX, TFLite and hub folders" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="0.1.0"
COPY --from=build /root-fs /
ENV PATH=/opt/tensord/bin \
    TENSORD_LISTEN=[::]:8001 \
    TENSORD_METRICS_LISTEN=[::]:8002
USER 65532:65532
EXPOSE 8001 8002
HEALTHCHECK --interval=10s --timeout=5s CMD ["tensorctl", "health", "--timeout=4s"]
ENTRYPOINT ["tensord"]
