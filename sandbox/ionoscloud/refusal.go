package ionoscloud

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// refusal is an error reply.
type refusal struct {
	status  int
	message string
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *refusal {
	return refuse(http.StatusUnprocessableEntity, format, args...)
}

func notFound() *refusal { return refuse(http.StatusNotFound, "Resource does not exist") }

// err keeps a nil refusal from becoming an error that is not nil.
func (r *refusal) err() error {
	if r == nil {
		return nil
	}
	return fmt.Errorf("HTTP %d: %s", r.status, r.message)
}

func (r *refusal) write(w http.ResponseWriter) {
	writeJSON(w, r.status, object{
		"httpStatus": r.status, "messages": []object{{"errorCode": "100", "message": r.message}},
	})
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it holds only plain values, and goes to a buffer
}
