groups:
  - name: streamlearn-daemon
    rules:
      - alert: StreamlearnDown
        expr: up{job="streamlearn"} == 0 or absent(up{job="streamlearn"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The daemon does not answer. See its log.

      - alert: StreamlearnBrokerDisconnected
        expr: streamlearn_broker_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The daemon is not connected to its broker. /readyz says why.

      - alert: StreamlearnStoreNotWritable
        expr: streamlearn_store_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The store cannot be written, so no round is answered. Check the disk.

      - alert: StreamlearnSessionLost
        expr: time() - (streamlearn_broker_last_session_loss_timestamp_seconds > 0) < 30 * 60
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The broker lost the daemon's session and its queue. Senders can safely resend.

      - alert: StreamlearnMessagesDropped
        expr: time() - (streamlearn_broker_last_drop_timestamp_seconds > 0) < 30 * 60
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The broker dropped messages for some client. Raise max_queued_messages, and resend.

      - alert: StreamlearnRejectionsRising
        expr: rate(streamlearn_rejected_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Rejections for {{ $labels.reason }} keep coming. The rejected topics give the cause.

  # The first three compare with the day before, so that nightly pauses and day-ahead forecasts pass.
  - name: streamlearn-streams
    interval: 1m
    rules:
      - alert: StreamlearnStreamQuiet
        expr: |
          streamlearn_idle_seconds > 15 * 60
          unless streamlearn_idle_seconds < 1.5 * max_over_time(streamlearn_idle_seconds[1d] offset 1d)
          unless on (job, instance) streamlearn_broker_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Stream {{ $labels.stream }} has gone quiet. Check its senders.

      - alert: StreamlearnOutcomesMissing
        expr: |
          streamlearn_pending_rounds > 0
          and increase(streamlearn_predictions_total[1h]) > 0
          unless increase(streamlearn_rounds_total[1h]) > 0
          unless (
            increase(streamlearn_rounds_total[1d] offset 1d) > 0
            and streamlearn_pending_rounds <= 1.5 * max_over_time(streamlearn_pending_rounds[1d] offset 1d)
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Stream {{ $labels.stream }} predicts but learns nothing. Send outcomes, with the same round ids.

      - alert: StreamlearnExpertSilent
        expr: |
          streamlearn_expert_silence_seconds > 60 * 60
          unless (
            streamlearn_expert_silence_seconds < 2 * 86400
            and streamlearn_expert_silence_seconds < 1.5 * max_over_time(streamlearn_expert_silence_seconds[1d] offset 1d)
          )
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Stream {{ $labels.stream }} goes on without expert {{ $labels.expert }}. Check its sender, or retire it.

      - alert: StreamlearnWorseThanBaseline
        expr: |
          streamlearn_recent_loss > 1.1 * streamlearn_recent_baseline_loss
          and streamlearn_rounds_total >= 100
          and on (job, instance, stream) streamlearn_stream_info{rule!="auto"}
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Stream {{ $labels.stream }} is doing worse than the plain vote or mean. Try rule = "auto".

      - alert: StreamlearnCoverageOff
        expr: streamlearn_coverage_gap > 0.15
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The quantiles of stream {{ $labels.stream }} cover far more or fewer outcomes than their levels say.

      - alert: StreamlearnShadowBetter
        expr: streamlearn_shadow_advantage_low > 0
        for: 5m
        labels: {severity: info}
        annotations:
          summary: Shadow {{ $labels.expert }} beats the predictions of stream {{ $labels.stream }}. Consider promoting it.
