version: v2
plugins:
  - local: [scripts/tool, protoc-gen-go]
    out: proto
    opt: paths=source_relative
  - local: [scripts/tool, protoc-gen-go-grpc]
    out: proto
    opt: paths=source_relative
  # The daemon's decoder for calls: see internal/server/wire.
  - local: [scripts/tool, protoc-gen-go-vtproto]
    out: proto
    opt: [paths=source_relative, features=unmarshal_unsafe]
  # scripts/openapi makes docs/openapi.json of this.
  - local: [scripts/tool, protoc-gen-openapiv2]
    out: bin/openapi
    opt:
      - grpc_api_configuration=scripts/openapi/routes.yaml
      - json_names_for_fields=false
      - openapi_naming_strategy=simple
      - simple_operation_ids=true
      - disable_service_tags=true
      - use_allof_for_refs=true
      - omit_array_item_type_when_ref_sibling=true
