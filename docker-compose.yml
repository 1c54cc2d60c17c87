# docker compose up                                      runs fading_walk.yaml
# SCENARIO=jammer.yaml ARGS=--fast docker compose up     runs another shipped scenario
# INPUTS=./site SCENARIO=site.yaml docker compose up     runs your own, with the files beside it
# ARGS="--plugin mine.py" docker compose up              gives all services a plugin from INPUTS
# EXTRAS=[train] docker compose up                       adds an extra, as cifar10-split needs
# Records appear in a new folder under ./runs.

x-service: &service
  image: ssac-sim
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  working_dir: /inputs
  networks: [air]
  volumes:
    - &state state:/state:ro
    - &inputs ${INPUTS:-./examples}:/inputs:ro
  depends_on:
    check: {condition: service_completed_successfully}

x-recording: &recording
  <<: *service
  volumes: [*state, *inputs, "./runs:/runs"]

services:
  # The only step that runs as root, because it must make a folder in ./runs, whoever owns that.
  setup:
    build:
      context: .
      args:
        EXTRAS: ${EXTRAS:-}
    image: ssac-sim
    pull_policy: build
    user: root
    network_mode: none
    volumes: ["state:/state", "./runs:/runs"]
    command: sh /opt/source/docker/setup.sh

  # Refuses a bad scenario before anything waits for it.
  check:
    <<: *service
    command: python -P -m scenarios.run ${SCENARIO:-fading_walk.yaml} ${ARGS:-} --check
    depends_on:
      setup: {condition: service_completed_successfully}

  channel:
    <<: *service
    command: >
      python -P -m channel ${SCENARIO:-fading_walk.yaml} ${ARGS:-}
      --listen 0.0.0.0:5560 --keys /state/channel

  edge:
    <<: *recording
    command: >
      python -P -m edge_receiver --channel channel:5560 --keys /state/peer --out /state/run
      --run-options ${ARGS:-}

  sensor-1:
    <<: *service
    command: >
      python -P -m sensor_node --channel channel:5560 --keys /state/peer --part 1/3
      --run-options ${ARGS:-}
  sensor-2:
    <<: *service
    command: >
      python -P -m sensor_node --channel channel:5560 --keys /state/peer --part 2/3
      --run-options ${ARGS:-}
  sensor-3:
    <<: *service
    command: >
      python -P -m sensor_node --channel channel:5560 --keys /state/peer --part 3/3
      --run-options ${ARGS:-}

  report:
    <<: *recording
    command: python -P -m scenarios.report /state/run
    depends_on:
      edge: {condition: service_completed_successfully}

networks:
  air:
    internal: true

volumes:
  state:
