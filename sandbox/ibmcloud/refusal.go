package ibmcloud

import (
	"encoding/json"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/util/uuid"
)

// unpublishedCode stands where IBM's own code is not known, so that no client comes to rely on a guess.
const unpublishedCode = "E0000"

// refusal is an error reply.
type refusal struct {
	status int
	// kind is empty for the errors that IBM sends with only a code and a description.
	code, kind, description string
}

func (r *refusal) Error() string { return r.description }

// asError keeps a nil refusal from becoming a non-nil error.
func (r *refusal) asError() error {
	if r == nil {
		return nil
	}
	return r
}

func unpublished(status int, format string, args ...any) *refusal {
	return &refusal{status, unpublishedCode, "General", fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) *refusal {
	return unpublished(http.StatusBadRequest, format, args...)
}

func internalError() *refusal {
	return &refusal{http.StatusInternalServerError, "E0004", "General", "An internal server error occurred."}
}

func unknownCluster() *refusal {
	return &refusal{http.StatusNotFound, "G0004", "General", "The specified cluster could not be found."}
}

func unknownPool() *refusal {
	return unpublished(http.StatusNotFound, "The specified worker pool could not be found.")
}

func unknownWorker() *refusal {
	return &refusal{http.StatusNotFound, "E0011", "Provisioning", "The specified worker node could not be found."}
}

func unknownSubnet(id string) *refusal {
	return &refusal{http.StatusBadRequest, "P4102", "", fmt.Sprintf("The subnet '%s' cannot be found.", id)}
}

func poolNameTaken() *refusal {
	return &refusal{http.StatusConflict, "E0d39", "Provisioning", "The cluster already has a worker pool with this name."}
}

func belowMinimum(minimum int) *refusal {
	return &refusal{http.StatusBadRequest, "E1437", "BadRequest",
		fmt.Sprintf("This would take the cluster below its minimum of %d workers.", minimum)}
}

// object is a JSON object on the wire.
type object = map[string]any

func refuse(w http.ResponseWriter, r *refusal) {
	incident := string(uuid.NewUUID())
	body := object{"code": r.code, "description": r.description}
	if r.kind != "" {
		body["incidentID"], body["type"] = incident, r.kind
	}
	w.Header().Set("X-Request-Id", incident)
	respond(w, r.status, body)
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the bodies are plain values, so only a client that has left fails this
}
