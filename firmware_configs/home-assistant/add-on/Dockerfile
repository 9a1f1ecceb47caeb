# Debian, because neither inference runtime has a build for Alpine's musl.
FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends libasound2-plugins libportaudio2 python3-venv \
 && rm -rf /var/lib/apt/lists/*
COPY *.whl /tmp/
RUN python3 -m venv /opt/edge-aec && /opt/edge-aec/bin/pip install --no-cache-dir /tmp/*.whl
COPY asound.conf /etc/asound.conf
COPY start.py /
CMD ["/opt/edge-aec/bin/python", "/start.py"]
