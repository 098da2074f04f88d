FROM python:3.12-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/clippyops && /opt/clippyops/bin/pip install --no-cache-dir '.[postgres]'

FROM python:3.12-slim
COPY --from=build /opt/clippyops /opt/clippyops
RUN useradd --system --uid 10001 --no-create-home clippyops && install -d -o clippyops -m 0700 /data
ENV PATH=/opt/clippyops/bin:$PATH CLIPPYOPS_DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=5); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["clippyops", "serve", "--bind", "0.0.0.0:8000"]
