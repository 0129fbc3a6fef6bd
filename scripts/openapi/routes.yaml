# The methods that the HTTP listener serves. protoc-gen-openapiv2 reads this, so the contract needs no annotations.
type: google.api.Service
config_version: 3
http:
  rules:
    - selector: arbiter.v1.ArbiterService.Arbitrate
      post: /arbiter.v1.ArbiterService/Arbitrate
      body: "*"
