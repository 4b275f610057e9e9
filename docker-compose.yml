# A scheduler and workers on one machine; see docs/deployment.md.
#
#   docker compose up --build --wait --scale worker=4
#   docker compose exec scheduler compstat submit /jobs/cubic.toml \
#       --scheduler tcp://scheduler:8786 --store /results/cubic.zarr
#
# The services listen without TLS on their own network. Whoever reaches port 8786 can run code in
# them, so publish it on 127.0.0.1 only.
name: compstat

x-node: &node
  build:
    context: .
    dockerfile: cluster/Dockerfile
    args:
      PYTHON_VERSION: ${PYTHON_VERSION:-3.13}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-health: &health
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 60s

services:
  scheduler:
    <<: *node
    command: [compstat, cluster, up, --workers, "0", --host, 0.0.0.0, --insecure]
    ports:
      - 127.0.0.1:8786:8786
      - 127.0.0.1:8787:8787
    volumes:
      - results:/results
      - ${JOBS:-./examples}:/jobs:ro
    stop_grace_period: 45s # drivers have 30 s to commit
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - from http.client import HTTPConnection as C; c = C('127.0.0.1', 8787); c.request('GET', '/health'); assert c.getresponse().status == 200

  worker:
    <<: *node
    command: [compstat, cluster, up, --scheduler, "tcp://scheduler:8786", --workers, "1", --insecure]
    depends_on:
      scheduler:
        condition: service_healthy
    deploy:
      replicas: 2
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - from http.client import HTTPConnection as C; c = C('127.0.0.1', 8788); c.request('GET', '/health'); assert c.getresponse().status == 200

volumes:
  results:
