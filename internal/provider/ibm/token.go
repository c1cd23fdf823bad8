package ibm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/IBM/go-sdk-core/v5/core"
)

// tokens keeps an IAM token fresh. The SDK's own cache can neither drop a token that was revoked
// nor stop waiting when its caller does.
type tokens struct {
	config Config

	mu      sync.Mutex
	token   string
	renewAt time.Time
}

func (t *tokens) get(ctx context.Context) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Round drops the monotonic reading, which stands still while a laptop sleeps.
	now := time.Now().Round(0)
	if t.token != "" && now.Before(t.renewAt) {
		return t.token, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	transport := &tokenTransport{ctx: ctx}
	reply, err := t.request(httpClient(transport))
	if err != nil {
		return "", t.explain(err, transport.failure)
	}
	if reply.AccessToken == "" {
		return "", fmt.Errorf("%s sent no token; check %s", t.config.IAMEndpoint, iamVariable)
	}
	t.token, t.renewAt = reply.AccessToken, now.Add(time.Duration(reply.ExpiresIn)*time.Second*4/5)
	return t.token, nil
}

func (t *tokens) request(client *http.Client) (*core.IamTokenServerResponse, error) {
	if t.config.APIKey != "" {
		return (&core.IamAuthenticator{ApiKey: t.config.APIKey, URL: t.config.IAMEndpoint, Client: client}).RequestToken()
	}
	pod := &core.ContainerAuthenticator{CRTokenFilename: strings.TrimPrefix(t.config.Identity, "@"), URL: t.config.IAMEndpoint, Client: client}
	if strings.HasPrefix(t.config.Profile, "Profile-") {
		pod.IAMProfileID = t.config.Profile
	} else {
		pod.IAMProfileName = t.config.Profile
	}
	return pod.RequestToken()
}

// drop forgets a token that IBM no longer takes.
func (t *tokens) drop(token string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.token == token {
		t.token = ""
	}
}

func (t *tokens) explain(err, failure error) error {
	refusal, answered := errors.AsType[*core.AuthenticationError](err)
	if !answered || refusal.HTTPProblem == nil || refusal.Response == nil || refusal.Response.StatusCode == 0 {
		if failure == nil && t.config.APIKey == "" {
			return fmt.Errorf("the pod's identity: %w; check %s", err, identityVariable)
		}
		return &unreachableError{t.config.IAMEndpoint, iamVariable, cmp.Or(failure, err)}
	}
	body, _ := refusal.Response.GetResultAsMap()
	problem := &apiError{status: refusal.Response.StatusCode}
	problem.Code, _ = body["errorCode"].(string)
	problem.Description, _ = body["errorMessage"].(string)
	subject, variable := "the pod's identity", profileVariable
	if t.config.APIKey != "" {
		subject, variable = "the API key", keyVariable
		problem.Description = strings.ReplaceAll(problem.Description, t.config.APIKey, "the key")
	}
	switch problem.status {
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden:
		// Not wrapped, so that it is not taken for a stale token and tried again.
		return fmt.Errorf("IBM Cloud refused %s: %s; check %s", subject, problem.describe(), variable)
	case http.StatusNotFound:
		return fmt.Errorf("%s issues no tokens; check %s", t.config.IAMEndpoint, iamVariable)
	}
	return problem
}

// tokenTransport gives the SDK's request a context, and keeps the error that the SDK flattens.
type tokenTransport struct {
	ctx     context.Context
	failure error
}

func (t *tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request.WithContext(t.ctx))
	t.failure = err
	return response, err
}
