rule_files: [../../../config/alerts.yml]
evaluation_interval: 30m

tests:
  - name: a daily stream is quiet only when it misses a day
    interval: 5m
    input_series:
      - {series: 'streamlearn_idle_seconds{stream="wind"}', values: 0+300x287 0+300x500}
    alert_rule_test:
      - {alertname: StreamlearnStreamQuiet, eval_time: 47h, exp_alerts: []}
      - alertname: StreamlearnStreamQuiet
        eval_time: 61h
        exp_alerts:
          - exp_labels: {severity: warning, stream: wind}
            exp_annotations:
              summary: Stream wind has gone quiet. Check its senders.

  - name: outcomes that come once a day are missing only when they miss a day
    interval: 5m
    input_series:
      - {series: 'streamlearn_predictions_total{stream="wind"}', values: 0+1x1100}
      - {series: 'streamlearn_rounds_total{stream="wind"}', values: 0x287 288x287 576x524}
      - {series: 'streamlearn_pending_rounds{stream="wind"}', values: 0+1x287 0+1x287 0+1x524}
    alert_rule_test:
      - {alertname: StreamlearnOutcomesMissing, eval_time: 71h, exp_alerts: []}
      - alertname: StreamlearnOutcomesMissing
        eval_time: 86h
        exp_alerts:
          - exp_labels: {severity: warning, stream: wind}
            exp_annotations:
              summary: Stream wind predicts but learns nothing. Send outcomes, with the same round ids.

  - name: an expert that sleeps every night is let be, and a dead one is never forgotten
    interval: 5m
    input_series:
      - {series: 'streamlearn_expert_silence_seconds{stream="wind", expert="dead"}', values: 0+300x1440}
      - series: 'streamlearn_expert_silence_seconds{stream="wind", expert="by day"}'
        values: 0+300x143 0x143 0+300x143 0x143 0+300x143 0x143 0+300x143 0x143 0+300x143 0x143
    alert_rule_test:
      - {alertname: StreamlearnExpertSilent, eval_time: 1h, exp_alerts: []}
      - alertname: StreamlearnExpertSilent
        eval_time: 106h
        exp_alerts:
          - exp_labels: {severity: warning, stream: wind, expert: dead}
            exp_annotations:
              summary: Stream wind goes on without expert dead. Check its sender, or retire it.
