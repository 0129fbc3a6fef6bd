# A stack for trying arbiterd. It has no authentication, so every port is published on loopback only.
name: arbiterd
services:
  arbiterd:
    build: ../..
    command:
      - --listen=:7470
      - --admin-listen=:7471
      - --allow-insecure
      - --known-workflows=payments,questions,quotes,releases
      - --decision-log=-
    ports: ["127.0.0.1:7470:7470"]
    read_only: true
    cap_drop: [ALL]
    healthcheck:
      test: [CMD, /arbiterd, health]
      interval: 10s

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../chart/files/rules.yaml:/etc/prometheus/rules.yaml:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/arbiterd.json
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/arbiterd.yaml:ro
      - ../chart/files/dashboard.json:/etc/dashboards/arbiterd.json:ro
      - ../chart/files/gateway-dashboard.json:/etc/dashboards/arbiterd-gateway.json:ro
