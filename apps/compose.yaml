# MODEL_DIR=/path/to/model docker compose -f apps/compose.yaml up
services:
  serving:
    # This image is for amd64 only. On Arm, Apple silicon included, it runs under emulation or not at all.
    image: tensorflow/serving:2.20.0
    platform: linux/amd64
    command: ["--model_config_file=/config/models.config"]
    # The server has no authentication, so only this machine may reach it.
    ports:
      - "127.0.0.1:8500:8500" # gRPC
      - "127.0.0.1:8501:8501" # REST
    volumes:
      - type: bind
        source: ${MODEL_DIR:-../saved_models/shapes}
        target: /models/zslkeras
        read_only: true
        bind:
          create_host_path: false
      - ./models.config:/config/models.config:ro
