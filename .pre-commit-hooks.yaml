- id: toolwire-audit
  name: toolwire audit
  description: Fail on a tool declaration that a provider would refuse as it is.
  entry: toolwire audit --as-is --separate
  language: python
  files: (^|[/_.-])tools?([_.-][^/]*)?\.(json|ya?ml)$
  require_serial: true
