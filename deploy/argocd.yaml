# Merge into Argo CD's own ConfigMap: kubectl -n argocd patch configmap argocd-cm --patch-file argocd.yaml
data:
  resource.customizations.health.portwarden.dev_Workload: |
    local failures = {
      ConfigRejected = true, ReloadFailing = true, ProgressDeadlineExceeded = true, FailedCreate = true,
    }
    local found = {}
    if obj.status ~= nil and obj.status.observedGeneration == obj.metadata.generation then
      for _, condition in ipairs(obj.status.conditions or {}) do
        found[condition.type] = condition
      end
    end
    local ready, accepted = found.Ready, found.Accepted
    if ready == nil or accepted == nil then
      return {status = "Progressing", message = "waiting for the operator"}
    elseif ready.status == "True" then
      return {status = "Healthy", message = ready.message}
    elseif ready.reason == "Paused" then
      return {status = "Suspended", message = ready.message}
    elseif failures[ready.reason] or (accepted.status == "False" and accepted.reason ~= "MissingInput") then
      return {status = "Degraded", message = ready.message}
    end
    return {status = "Progressing", message = ready.message}
  # The operator fills in the webhooks' CA bundle.
  resource.customizations.ignoreDifferences.admissionregistration.k8s.io_MutatingWebhookConfiguration: |
    jqPathExpressions:
    - .webhooks[]? | select(.name | endswith(".portwarden.dev")) | .clientConfig.caBundle
  resource.customizations.ignoreDifferences.admissionregistration.k8s.io_ValidatingWebhookConfiguration: |
    jqPathExpressions:
    - .webhooks[]? | select(.name | endswith(".portwarden.dev")) | .clientConfig.caBundle
