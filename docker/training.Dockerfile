# `uav train`, `uav export` and `uav import`, with no ROS. PyTorch's wheels bring their own CUDA.
FROM python:3.14-trixie

WORKDIR /opt/uav
COPY tools/environment/pins pins
RUN pip install --no-cache-dir --no-deps --requirement pins/run.txt --requirement pins/train.txt
COPY pyproject.toml ./
COPY src src
RUN pip install --no-cache-dir --no-deps .

ENV ORT_DISABLE_TELEMETRY=1
WORKDIR /data
CMD ["bash"]
