package ionoscloud

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
)

// contract is IONOS's OpenAPI file. A nil contract checks nothing.
type contract struct{ *openapi3.T }

// contracts holds a loader for each folder, as the file takes long to read.
var contracts sync.Map

func loadContract(upstream string) (*contract, error) {
	load, _ := contracts.LoadOrStore(upstream, sync.OnceValues(func() (*contract, error) {
		file, err := openapi3.NewLoader().LoadFromFile(filepath.Join(upstream, "ionos", "openapi", "cloudapi-v6-2023-01.trimmed.json"))
		if err != nil {
			return nil, fmt.Errorf("IONOS's OpenAPI file: %w", err)
		}
		repair(file.Components.Schemas)
		modernise(file.Components.Schemas)
		return &contract{file}, nil
	}))
	return load.(func() (*contract, error))()
}

// repair takes the file's self-contradiction out: it calls some resources' type both an object and one of a list of strings.
func repair(schemas openapi3.Schemas) {
	for _, s := range schemas {
		if kind := s.Value.Properties["type"]; kind != nil && len(kind.Value.AllOf) > 0 {
			kind.Value.Type = nil
		}
	}
}

// modernise allows what is newer than the file, and nothing else that it does not name.
func modernise(schemas openapi3.Schemas) {
	text := openapi3.NewStringSchema
	taint := openapi3.NewObjectSchema().WithProperty("key", text()).WithProperty("value", text()).
		WithProperty("effect", text().WithEnum("NoSchedule", "PreferNoSchedule", "NoExecute")).WithRequired([]string{"key", "effect"})
	for _, use := range []string{"", "ForPost", "ForPut"} {
		s := schemas["KubernetesNodePoolProperties"+use].Value
		s.WithProperty("serverType", text().WithEnum("DedicatedCore", "VCPU")).WithProperty("taints", openapi3.NewArraySchema().WithItems(taint))
		s.WithoutAdditionalProperties().Required = slices.DeleteFunc(s.Required, func(name string) bool { return name == "cpuFamily" })
	}
	schemas["KubernetesNodePoolLan"].Value.WithoutAdditionalProperties()
	state := schemas["DatacenterElementMetadata"].Value.Properties["state"].Value
	state.Enum = append(state.Enum, "MAINTENANCE", "HIBERNATING", "UNKNOWN", "FAILED_HIBERNATING", "FAILED_MAINTENANCE")
}

// check compares a call and its reply with the file.
func (c *contract) check(pattern string, call Call, reply *httptest.ResponseRecorder) error {
	// Crossplane breaks the schema on purpose, by leaving out the count.
	if c == nil || call.ByCrossplane {
		return nil
	}
	_, path, _ := strings.Cut(pattern, " "+apiRoot)
	item := c.Paths.Value(path)
	if item == nil || item.GetOperation(call.Method) == nil {
		return fmt.Errorf("%s %s is not in the OpenAPI file, or not in the stand-in", call.Method, call.Path)
	}
	if err := checkOperation(item.GetOperation(call.Method), call, reply); err != nil {
		return fmt.Errorf("%s %s breaks the OpenAPI file: %w", call.Method, call.Path, err)
	}
	return nil
}

func checkOperation(operation *openapi3.Operation, call Call, reply *httptest.ResponseRecorder) error {
	query, _ := url.ParseQuery(call.Query) // what cannot be parsed is not read either
	for name := range query {
		if operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			return fmt.Errorf("there is no parameter %s", name)
		}
	}
	if body := operation.RequestBody; body != nil {
		if err := checkBody(body.Value.Content, []byte(call.Body), openapi3.VisitAsRequest()); err != nil {
			return fmt.Errorf("the request: %w", err)
		}
	}
	response := operation.Responses.Status(reply.Code)
	if reply.Code >= 400 {
		response = operation.Responses.Default()
	}
	switch {
	case response == nil:
		return fmt.Errorf("there is no status %d", reply.Code)
	case strings.HasSuffix(call.Path, "/kubeconfig"):
		return nil // The file calls it a string.
	}
	return checkBody(response.Value.Content, reply.Body.Bytes(), openapi3.VisitAsResponse())
}

func checkBody(content openapi3.Content, body []byte, direction openapi3.SchemaValidationOption) error {
	media := content.Get("application/json")
	if media == nil && len(body) == 0 {
		return nil
	}
	var value any
	if err := json.Unmarshal(body, &value); err != nil || media == nil {
		return fmt.Errorf("the body %q is not of the stated kind", body)
	}
	return media.Schema.Value.VisitJSON(value, direction)
}
