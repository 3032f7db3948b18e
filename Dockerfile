# Any Debian 12 or newer. docs/install.md says how to run the result.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS system
# ssh and ssh-keygen refuse a UID that has no passwd entry. libnss-unknown answers for every UID,
# with no file to write and no entry point to pass through.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        ca-certificates git gpg libnss-unknown openssh-client procps python3 tini \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && find /usr -xdev -type f -perm /6000 -exec chmod a-s {} +

FROM system AS build
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends python3-venv \
    && python3 -m venv /opt/reconciler
ENV PATH=/opt/reconciler/bin:$PATH
WORKDIR /source
COPY requirements.lock .
RUN pip install --no-cache-dir --no-compile -r requirements.lock
COPY . .
RUN pip install --no-cache-dir --no-compile --no-deps .
# The builds of kustomize, helm and sops that the tests use.
RUN tools=$(python -c 'from reconciler.sandbox import tools; print(tools.install(tools.RENDER_TOOLS))') \
    && install "$tools/kustomize" "$tools/helm" "$tools/sops" /opt/reconciler/bin/
# Python cannot cache bytecode on a read-only root, and a layer need not keep modification times.
RUN pip uninstall --yes py-rattler setuptools pip \
    && python -m compileall -q -f -j 0 --invalidation-mode unchecked-hash /opt/reconciler/lib

FROM system
COPY --from=build /opt/reconciler /opt/reconciler
ENV PATH=/opt/reconciler/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/tmp \
    RECONCILER_STATE_DIR=/tmp/state \
    HEALTH_PORT=8080
# The only folder that is written to. It holds caches alone.
VOLUME /tmp
# A number, so that Kubernetes can verify runAsNonRoot. Any other works too.
USER 65532:65532
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s CMD ["python", "-I", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['HEALTH_PORT']), timeout=5); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
# tini reaps the children that a killed git leaves behind.
ENTRYPOINT ["tini", "--", "reconciler"]
CMD ["run", "--listen", "0.0.0.0:8080"]
