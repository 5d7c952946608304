# A Prometheus rule file. Only the leader reports, so each rule takes the largest value among the replicas.
groups:
  - name: surepull
    rules:
      - alert: SurepullImageUnavailable
        expr: max by (registry, cause) (surepull_images{status="unavailable"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} image(s) in use cannot be pulled from {{ $labels.registry }}: {{ $labels.cause }}"
          description: "The next node that needs one will fail. To see which: kubectl get events -A --field-selector reason=ImageUnavailable"
      - alert: SurepullImagesUnchecked
        expr: max by (registry, cause) (surepull_images{status="unknown"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} image(s) at {{ $labels.registry }} could not be checked: {{ $labels.cause }}"
          description: "Their loss would go unnoticed. The controller's log has the reason."
      - alert: SurepullSweepOverdue
        expr: time() - max(surepull_sweep_last_success_timestamp_seconds) > 3 * max(surepull_sweep_interval_seconds)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No complete sweep of the images in use for three intervals
          description: "The controller's log has the reason."
      - alert: SurepullPodsFailingToPull
        expr: sum by (cause) (increase(surepull_pod_pull_failures_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Pods fail to pull: {{ $labels.cause }}"
          description: "For the remedy: kubectl get events -A --field-selector reason=ImagePullExplained"
      # An ECR token lasts 12 hours, and is renewed with 6 left.
      - alert: SurepullTokenExpiring
        expr: max by (region, role) (surepull_token_expiry_timestamp_seconds) - time() < 5 * 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The ECR token for {{ $labels.region }} is not being renewed"
          description: "Pulls that rely on the secret fail once it expires. The controller's log has AWS's answer."
      - alert: SurepullPullSecretNotKept
        expr: max by (state) (surepull_pull_secret_namespaces{state!="current"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The pull secret is {{ $labels.state }} in {{ $value }} namespace(s)"
          description: "The controller's log has the reason. For not_owned: kubectl get secrets -A --field-selector metadata.name=SECRET_NAME"
      - alert: SurepullSandboxImageNotHeld
        expr: surepull_keep_image_held{role="sandbox"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} lacks its sandbox image, so no pod can start there"
          description: "On the node, run: sudo surepull doctor"
      # Without the runtime, or the sandbox image's name, keep reports nothing that the rule above could see.
      - alert: SurepullSandboxImageUnwatched
        expr: surepull_keep_runtime_up == 0 or (surepull_keep_runtime_up unless ignoring (image, role) surepull_keep_image_held{role="sandbox"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "keep on {{ $labels.instance }} cannot see the sandbox image, so it would not restore it"
          description: "Its log has the reason."
