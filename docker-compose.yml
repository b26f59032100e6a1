# docker compose up -d                    the broker, the daemon, Prometheus and Grafana
# docker compose --profile demo up -d     the same, fed by a simulated market
# docker compose exec streamlearn sh -c 'kill -HUP 1'     reload config/streamlearn.toml
name: streamlearn

x-server: &server
  restart: unless-stopped
  logging:
    driver: local # rotates, unlike the default

x-health: &health
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 2m

services:
  mosquitto:
    <<: *server
    image: eclipse-mosquitto:2.0.22
    working_dir: /mosquitto/data
    ports: ["127.0.0.1:${MQTT_PORT:-1883}:1883"]
    volumes:
      - ./config/mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - mosquitto:/mosquitto/data
    healthcheck:
      <<: *health
      test: [CMD, mosquitto_sub, -h, 127.0.0.1, -p, "1883", -t, health, -E, -W, "3"]

  streamlearn:
    <<: *server
    build: .
    command: [run, --config, /etc/streamlearn/streamlearn.toml]
    environment:
      STREAMLEARN_BROKER: mqtt://mosquitto:1883
    ports: ["127.0.0.1:${HTTP_PORT:-9807}:9807"]
    volumes:
      - ./config:/etc/streamlearn:ro # the folder, since editors replace a file and its mount would go stale
      - streamlearn:/var/lib/streamlearn
    stop_grace_period: 30s
    depends_on:
      mosquitto: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9807/readyz')"]

  prometheus:
    <<: *server
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./config/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./config/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *server
    image: grafana/grafana:12.1.1
    environment:
      # There is no account, so no password: visitors can only look.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamlearn.json
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./config/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./config/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./config/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]

  demo:
    profiles: [demo]
    build: .
    init: true
    entrypoint: [sh, -c]
    # A new stream each time: the same rounds again would only be duplicates.
    command:
      - >-
        streamlearn simulate market --rounds 6000 |
        streamlearn publish - --rate 5 --stream "market/$$(date +%m%d-%H%M%S)"
    environment:
      STREAMLEARN_BROKER: mqtt://mosquitto:1883
    depends_on:
      streamlearn: {condition: service_healthy}

volumes:
  mosquitto:
  streamlearn:
  prometheus:
  grafana:
