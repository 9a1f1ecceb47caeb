# The Home Assistant add-on. Debian, because neither inference runtime has a build for Alpine's musl.
FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
    libasound2-plugins libportaudio2 libpulse0 python3-venv tzdata \
 && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md LICENSE /src/
COPY edge_aec /src/edge_aec
RUN python3 -m venv /opt/edge-aec && /opt/edge-aec/bin/pip install --no-cache-dir "/src[pulse]"
COPY firmware_configs/home-assistant/add-on/start.py /opt/edge-aec/
CMD ["/opt/edge-aec/bin/python", "/opt/edge-aec/start.py"]
