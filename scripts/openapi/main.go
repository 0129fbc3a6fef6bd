// Openapi turns the OpenAPI 2 description that buf generates from the contract into OpenAPI 3, which current tools
// need, and adds what the contract does not say. It reads standard input and writes standard output.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
)

const about = "Decides whether a vote among parallel attempts at a task may be acted on. " +
	"Status 200 means that there is a decision, not that it is COMMIT. " +
	"Answers leave out fields that have their zero value. Generated from arbiter.proto by `make generate`."

func main() {
	if err := convert(); err != nil {
		log.Fatal(err)
	}
}

func convert() error {
	var generated openapi2.T
	if err := json.NewDecoder(os.Stdin).Decode(&generated); err != nil {
		return err
	}
	api, err := openapi2conv.ToV3(&generated)
	if err != nil {
		return err
	}
	api.Info = &openapi3.Info{Title: "arbiterd", Version: "v1", Description: about}
	api.Servers = openapi3.Servers{{URL: "http://127.0.0.1:7472", Description: "The daemon's --http-listen."}}
	token := openapi3.NewSecurityScheme().WithType("http").WithScheme("bearer").WithDescription("Needed if the daemon has a --token-file.")
	api.Components.SecuritySchemes = openapi3.SecuritySchemes{"token": {Value: token}}
	api.Security = openapi3.SecurityRequirements{{}, {"token": {}}}
	if err := api.Validate(context.Background()); err != nil {
		return err
	}
	output := json.NewEncoder(os.Stdout)
	output.SetIndent("", "  ")
	return output.Encode(api)
}
