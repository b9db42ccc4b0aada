image:
  tag: ignored
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
imagePullSecrets: [{name: registry}]
apiServer: {host: "fd00::1", port: 443}
controller:
  prometheusURL: http://prometheus.test/a#b
  kubeAPIQPS: 12.5
  # Helm would print numbers this large with an exponent.
  kubeAPIBurst: 2000000
  deletions: {maxAge: 24h, maxCount: 1000000}
  logFormat: json
  verbosity: 2
  leaderElection: {leaseDuration: 1m, renewDeadline: 40s, retryPeriod: 5s}
  extraArgs: [--request-timeout=0]
  extraEnv: [{name: GOGC, value: "50"}]
health: {port: 9001}
metrics:
  port: 9002
  serviceMonitor: {enabled: true, labels: {release: scrapes}}
  prometheusRule: {enabled: true, labels: {release: alerts}}
webhooks: {port: 9003, namespaceSelector: {matchLabels: {hooks: seen}}}
networkPolicy:
  enabled: true
  metricsFrom: [{ipBlock: {cidr: 10.2.0.0/16}}]
  webhooksFrom: [{ipBlock: {cidr: 10.3.0.0/28}}]
priorityClassName: high
tolerations: [{key: dedicated, operator: Exists}]
topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway}]
# The second would take the pods away from the selector.
podLabels: {team: platform, app.kubernetes.io/name: other}
podAnnotations: {note: kept}
dnsPolicy: Default
extraVolumes: [{name: ca, configMap: {name: private-ca}}]
extraVolumeMounts: [{name: ca, mountPath: /etc/ssl/certs/private-ca.crt, subPath: ca.crt}]
