# Turns watch events into hosts files: after each event, one line holding every record, separated by semicolons.
def records:
  ".\(.metadata.namespace).svc.cluster.local" as $zone |
  if .kind == "Service" then
    select((.spec.clusterIP // "None") != "None") | "\(.spec.clusterIP) \(.metadata.name)\($zone)"
  else
    (.metadata.labels["kubernetes.io/service-name"] + $zone) as $name |
    .endpoints[]? | select(.conditions.ready) |
    "\(.addresses[0]) \($name) \(if .hostname then "\(.hostname).\($name)" else "" end)"
  end;

foreach (inputs | select(.object.metadata.uid)) as {$type, $object} (
  {};
  if $type == "DELETED" then del(.[$object.metadata.uid]) else .[$object.metadata.uid] = [$object | records] end;
  [.[][]] | join(";")
)
