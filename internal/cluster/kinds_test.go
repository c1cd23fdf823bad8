package cluster

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

// The server is empty, and refuses the kinds of devices as an API server does.
func TestDeviceKindsAreUnseenOnlyWhereTheClusterServesThem(t *testing.T) {
	const api = "/apis/resource.k8s.io/v1"
	for name, c := range map[string]struct {
		discovery, list int
		unseen          []string
	}{
		"not served":                {http.StatusNotFound, http.StatusNotFound, nil},
		"not served, and no rights": {http.StatusNotFound, http.StatusForbidden, nil},
		"served, and no rights":     {http.StatusOK, http.StatusForbidden, []string{"deviceclasses", "resourceclaims", "resourceclaimtemplates", "resourceslices"}},
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				switch {
				case r.URL.Path == api:
					w.WriteHeader(c.discovery)
				case strings.HasPrefix(r.URL.Path, api):
					w.WriteHeader(c.list)
				case strings.Contains(r.URL.Path, "openshift.io"):
					w.WriteHeader(http.StatusNotFound)
				}
				_, _ = io.WriteString(w, "{}")
			}))
			defer server.Close()
			kube, err := Connect(&rest.Config{Host: server.URL})
			if err != nil {
				t.Fatal(err)
			}
			if v, err := kube.Read(t.Context()); err != nil {
				t.Error(err)
			} else if !slices.Equal(v.Unseen, c.unseen) {
				t.Errorf("unseen: got %v, want %v", v.Unseen, c.unseen)
			}
		})
	}
}
