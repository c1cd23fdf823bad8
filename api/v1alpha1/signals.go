package v1alpha1

// Gate is a question to Prometheus or Thanos. Exactly one field is set.
//
// +kubebuilder:validation:XValidation:rule="has(self.alerts) != has(self.query)",message="a gate asks one thing; give each entry one of alerts and query"
type Gate struct {
	// Alerts passes while no alert is firing.
	Alerts *AlertsGate `json:"alerts,omitempty"`

	// Query passes while an expression returns a series.
	Query *QueryGate `json:"query,omitempty"`
}

// Prometheus is the way to a server that answers Prometheus' query API.
type Prometheus struct {
	// URL is the server's address. A host such as prometheus.monitoring names a Service of the cluster that is rolled.
	// +kubebuilder:validation:MinLength=1
	URL string `json:"url"`

	// TokenFrom names the variable, or the key of the operator's Secret, that holds a bearer token.
	// +kubebuilder:validation:MinLength=1
	TokenFrom string `json:"tokenFrom,omitempty"`

	// CAFrom names the variable, or the key of the operator's Secret, that holds the PEM certificates to trust.
	// +kubebuilder:validation:MinLength=1
	CAFrom string `json:"caFrom,omitempty"`
}

// AlertsGate asks for the alerts that are firing.
type AlertsGate struct {
	Prometheus `json:",inline"`

	// Ignore names the alerts that do not count.
	// +kubebuilder:validation:MaxItems=1000
	Ignore []string `json:"ignore,omitempty"`
}

// QueryGate evaluates an expression.
type QueryGate struct {
	Prometheus `json:",inline"`

	// Expr is PromQL that returns a series only while all is well, such as errors:ratio5m < 0.01.
	// +kubebuilder:validation:MinLength=1
	Expr string `json:"expr"`
}

// Event is a moment in a rollout of which a webhook is told.
//
// +kubebuilder:validation:Enum=Started;Blocked;Failed;AwaitingApproval;Finished
type Event string

// The events.
const (
	EventStarted          Event = "Started"
	EventBlocked          Event = "Blocked"
	EventFailed           Event = "Failed"
	EventAwaitingApproval Event = "AwaitingApproval"
	EventFinished         Event = "Finished"
)

// Notification is one webhook.
type Notification struct {
	// URLFrom names the variable, or the key of the operator's Secret, that holds the webhook's URL.
	// +kubebuilder:validation:MinLength=1
	URLFrom string `json:"urlFrom"`

	// Events are those that it is told of. The default is all.
	// +kubebuilder:validation:MaxItems=5
	Events []Event `json:"events,omitempty"`
}
