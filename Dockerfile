FROM python:3.11-slim

# PyTorch's CPU build keeps several GB of CUDA libraries out of the image.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir --index-url "$TORCH_INDEX" "torch>=2.13"

# For instance [train], for cifar10-split, or [digital], for the real LDPC decoder.
ARG EXTRAS=
COPY . /opt/source
RUN pip install --no-cache-dir "/opt/source$EXTRAS" \
    && useradd --create-home --uid 10001 ssac \
    && install -d -o ssac /state

USER ssac
WORKDIR /home/ssac
ENV PYTHONUNBUFFERED=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
