rule_files: [../../../config/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a restart passes, and a daemon that stays down does not
    interval: 1m
    input_series:
      - {series: 'up{job="streamlearn"}', values: 1 0 0 1 1 0x5}
    alert_rule_test:
      - {alertname: StreamlearnDown, eval_time: 2m, exp_alerts: []}
      - alertname: StreamlearnDown
        eval_time: 8m
        exp_alerts: &down
          - exp_labels: {severity: critical, job: streamlearn}
            exp_annotations: {summary: The daemon does not answer. See its log.}

  - name: a daemon that is no target at all is down
    interval: 1m
    alert_rule_test:
      - {alertname: StreamlearnDown, eval_time: 3m, exp_alerts: *down}

  - name: a blip of the broker or the disk passes, and an outage does not
    interval: 1m
    input_series:
      - {series: streamlearn_broker_connected, values: 1 0 1 1 1 0x5}
      - {series: streamlearn_store_writable, values: 1 0 1 1 1 0x5}
    alert_rule_test:
      - {alertname: StreamlearnBrokerDisconnected, eval_time: 1m, exp_alerts: []}
      - {alertname: StreamlearnStoreNotWritable, eval_time: 1m, exp_alerts: []}
      - alertname: StreamlearnBrokerDisconnected
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: The daemon is not connected to its broker. /readyz says why.}
      - alertname: StreamlearnStoreNotWritable
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The store cannot be written, so no round is answered. Check the disk.

  - name: a loss is told for half an hour, even after an outage longer than that
    interval: 1m
    input_series:
      - {series: streamlearn_broker_last_session_loss_timestamp_seconds, values: 0x9 _x40 3000x50}
      - {series: streamlearn_broker_last_drop_timestamp_seconds, values: 0x9 _x40 3000x50}
    alert_rule_test:
      - {alertname: StreamlearnSessionLost, eval_time: 9m, exp_alerts: []}
      - {alertname: StreamlearnMessagesDropped, eval_time: 9m, exp_alerts: []}
      - alertname: StreamlearnSessionLost
        eval_time: 52m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The broker lost the daemon's session and its queue. Senders can safely resend.
      - alertname: StreamlearnMessagesDropped
        eval_time: 52m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The broker dropped messages for some client. Raise max_queued_messages, and resend.
      - {alertname: StreamlearnSessionLost, eval_time: 85m, exp_alerts: []}

  - name: one burst of rejections passes, and a steady flow does not
    interval: 1m
    input_series:
      - {series: 'streamlearn_rejected_total{reason="conflict"}', values: 0 1000x30}
      - {series: 'streamlearn_rejected_total{reason="bad_json"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: StreamlearnRejectionsRising, eval_time: 4m, exp_alerts: []}
      - alertname: StreamlearnRejectionsRising
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, reason: bad_json}
            exp_annotations:
              summary: Rejections for bad_json keep coming. The rejected topics give the cause.

  - name: a quiet stream is named, unless the broker is the cause
    interval: 1m
    input_series:
      - {series: 'streamlearn_idle_seconds{instance="a", stream="busy"}', values: 1x30}
      - {series: 'streamlearn_idle_seconds{instance="a", stream="wind"}', values: 0+60x30}
      - {series: 'streamlearn_idle_seconds{instance="b", stream="cut off"}', values: 0+60x30}
      - {series: 'streamlearn_broker_connected{instance="a"}', values: 1x30}
      - {series: 'streamlearn_broker_connected{instance="b"}', values: 0x30}
    alert_rule_test:
      - {alertname: StreamlearnStreamQuiet, eval_time: 15m, exp_alerts: []}
      - alertname: StreamlearnStreamQuiet
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, stream: wind}
            exp_annotations: {summary: Stream wind has gone quiet. Check its senders.}

  - name: predictions without outcomes are named, and late outcomes pass
    interval: 1m
    input_series:
      - {series: 'streamlearn_predictions_total{stream="wind"}', values: 0+1x60}
      - {series: 'streamlearn_rounds_total{stream="wind"}', values: 0x60}
      - {series: 'streamlearn_pending_rounds{stream="wind"}', values: 0+1x60}
      - {series: 'streamlearn_predictions_total{stream="late"}', values: 20+1x60}
      - {series: 'streamlearn_rounds_total{stream="late"}', values: 0+1x60}
      - {series: 'streamlearn_pending_rounds{stream="late"}', values: 20x60}
    alert_rule_test:
      - {alertname: StreamlearnOutcomesMissing, eval_time: 20m, exp_alerts: []}
      - alertname: StreamlearnOutcomesMissing
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, stream: wind}
            exp_annotations:
              summary: Stream wind predicts but learns nothing. Send outcomes, with the same round ids.

  - name: auto is advised only for a worse stream with enough rounds and another rule
    interval: 1m
    input_series:
      - {series: 'streamlearn_stream_info{stream="worse", rule="rwm"}', values: 1x40}
      - {series: 'streamlearn_stream_info{stream="close", rule="rwm"}', values: 1x40}
      - {series: 'streamlearn_stream_info{stream="young", rule="rwm"}', values: 1x40}
      - {series: 'streamlearn_stream_info{stream="on auto", rule="auto"}', values: 1x40}
      - {series: 'streamlearn_rounds_total{stream="worse"}', values: 500x40}
      - {series: 'streamlearn_rounds_total{stream="close"}', values: 500x40}
      - {series: 'streamlearn_rounds_total{stream="young"}', values: 10x40}
      - {series: 'streamlearn_rounds_total{stream="on auto"}', values: 500x40}
      - {series: 'streamlearn_recent_loss{stream="worse"}', values: 0.3x40}
      - {series: 'streamlearn_recent_loss{stream="close"}', values: 0.21x40}
      - {series: 'streamlearn_recent_loss{stream="young"}', values: 0.3x40}
      - {series: 'streamlearn_recent_loss{stream="on auto"}', values: 0.3x40}
      - {series: 'streamlearn_recent_baseline_loss{stream="worse"}', values: 0.2x40}
      - {series: 'streamlearn_recent_baseline_loss{stream="close"}', values: 0.2x40}
      - {series: 'streamlearn_recent_baseline_loss{stream="young"}', values: 0.2x40}
      - {series: 'streamlearn_recent_baseline_loss{stream="on auto"}', values: 0.2x40}
    alert_rule_test:
      - {alertname: StreamlearnWorseThanBaseline, eval_time: 20m, exp_alerts: []}
      - alertname: StreamlearnWorseThanBaseline
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: info, stream: worse}
            exp_annotations:
              summary: Stream worse is doing worse than the plain vote or mean. Try rule = "auto".

  - name: coverage is off only when the gap is wide and lasts
    interval: 1m
    input_series:
      - {series: 'streamlearn_coverage_gap{stream="narrow"}', values: 0.3x40}
      - {series: 'streamlearn_coverage_gap{stream="right"}', values: 0.04x40}
      - {series: 'streamlearn_coverage_gap{stream="recovers"}', values: 0.3x15 0.1x24}
    alert_rule_test:
      - {alertname: StreamlearnCoverageOff, eval_time: 20m, exp_alerts: []}
      - alertname: StreamlearnCoverageOff
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, stream: narrow}
            exp_annotations:
              summary: The quantiles of stream narrow cover far more or fewer outcomes than their levels say.

  - name: a shadow is better only when its whole interval says so
    interval: 1m
    input_series:
      - {series: 'streamlearn_shadow_advantage_low{stream="fraud", expert="v2"}', values: -0.1x9 0.02x20}
      - {series: 'streamlearn_shadow_advantage_low{stream="fraud", expert="v3"}', values: -0.01x30}
    alert_rule_test:
      - {alertname: StreamlearnShadowBetter, eval_time: 9m, exp_alerts: []}
      - alertname: StreamlearnShadowBetter
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, stream: fraud, expert: v2}
            exp_annotations:
              summary: Shadow v2 beats the predictions of stream fraud. Consider promoting it.
