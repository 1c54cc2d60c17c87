# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
services:
  setup:
    build:
      args:
        TORCH_INDEX: https://pypi.org/simple
  edge: &gpu
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
  # It refuses `device: cuda` unless it sees a GPU too.
  check: *gpu
