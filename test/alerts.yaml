# make alerts runs these.
# Of the controller's replicas, a leads and b stands by.
rule_files: [../deploy/helm/alerts.yaml]
tests:
  - name: all is well
    interval: 1m
    input_series:
      - {series: 'surepull_images{instance="a", status="available"}', values: 5+0x90}
      - {series: 'surepull_sweep_interval_seconds{instance="a"}', values: 600+0x90}
      - {series: 'surepull_sweep_last_success_timestamp_seconds{instance="a"}', values: 0+60x90}
      - {series: 'surepull_sweep_last_success_timestamp_seconds{instance="b"}', values: 0+0x90}
      - {series: 'surepull_pod_pull_failures_total{instance="a", cause="tag-missing"}', values: 3+0x90}
      - {series: 'surepull_token_expiry_timestamp_seconds{instance="a", region="eu-west-2"}', values: 43200+0x90}
      - {series: 'surepull_token_expiry_timestamp_seconds{instance="b", region="eu-west-2"}', values: 0+0x90}
      - {series: 'surepull_pull_secret_namespaces{instance="a", state="current"}', values: 7+0x90}
      - {series: 'surepull_keep_runtime_up{instance="node"}', values: 1+0x90}
      - {series: 'surepull_keep_image_held{instance="node", image="pause", role="sandbox"}', values: 1+0x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 90m, exp_samples: []}

  - name: the controller finds each kind of trouble
    interval: 1m
    input_series:
      - {series: 'surepull_images{instance="a", status="unavailable"}', values: 1+0x90}
      - {series: 'surepull_images{instance="a", status="unknown"}', values: 1+0x90}
      - {series: 'surepull_sweep_interval_seconds{instance="a"}', values: 600+0x90}
      - {series: 'surepull_sweep_last_success_timestamp_seconds{instance="a"}', values: 0+0x90}
      - {series: 'surepull_pod_pull_failures_total{instance="a", cause="tag-missing"}', values: 0+0x85 1+0x4}
      - {series: 'surepull_token_expiry_timestamp_seconds{instance="a", region="eu-west-2"}', values: 21600+0x90}
      - {series: 'surepull_pull_secret_namespaces{instance="a", state="stale"}', values: 1+0x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="SurepullImageUnavailable"}', value: 1}
          - {labels: '{alertname="SurepullImagesUnchecked"}', value: 1}
          - {labels: '{alertname="SurepullSweepOverdue"}', value: 1}
          - {labels: '{alertname="SurepullPodsFailingToPull"}', value: 1}
          - {labels: '{alertname="SurepullTokenExpiring"}', value: 1}
          - {labels: '{alertname="SurepullPullSecretNotKept"}', value: 1}

  - name: keep lacks the image, or cannot look
    interval: 1m
    input_series:
      - {series: 'surepull_keep_runtime_up{instance="lacks-it"}', values: 1+0x20}
      - {series: 'surepull_keep_image_held{instance="lacks-it", image="pause", role="sandbox"}', values: 0+0x20}
      - {series: 'surepull_keep_runtime_up{instance="never-connected"}', values: 0+0x20}
      - {series: 'surepull_keep_runtime_up{instance="disconnected"}', values: 1 0+0x19}
      - {series: 'surepull_keep_image_held{instance="disconnected", image="pause", role="sandbox"}', values: 1+0x20}
      - {series: 'surepull_keep_runtime_up{instance="knows-no-name"}', values: 1+0x20}
      - {series: 'surepull_keep_image_held{instance="knows-no-name", image="cni", role="extra"}', values: 1+0x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SurepullSandboxImageNotHeld", instance="lacks-it"}', value: 1}
          - {labels: '{alertname="SurepullSandboxImageUnwatched", instance="never-connected"}', value: 1}
          - {labels: '{alertname="SurepullSandboxImageUnwatched", instance="disconnected"}', value: 1}
          - {labels: '{alertname="SurepullSandboxImageUnwatched", instance="knows-no-name"}', value: 1}
