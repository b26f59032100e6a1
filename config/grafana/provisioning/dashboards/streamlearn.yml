apiVersion: 1

providers:
  - name: streamlearn
    type: file
    options:
      path: /etc/grafana/dashboards
