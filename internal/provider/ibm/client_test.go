package ibm

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"poolwright.dev/poolwright/internal/pool"
	"poolwright.dev/poolwright/sandbox/ibmcloud"
)

const clusterRoute = "/v2/getCluster?cluster=prod"

func standIn(t *testing.T, config ibmcloud.Config) (*ibmcloud.Cloud, Config) {
	t.Helper()
	cloud, err := ibmcloud.Start(config)
	check(t, err)
	t.Cleanup(func() { check(t, cloud.Close()) })
	_, err = cloud.AddCluster(t.Context(), ibmcloud.ClusterSpec{Name: "prod", Provider: ibmcloud.Classic})
	check(t, err)
	return cloud, Config{APIKey: cloud.APIKey(), IAMEndpoint: cloud.IAMEndpoint(), Endpoint: cloud.Endpoint(), Backoff: time.Millisecond, RateWindow: time.Second}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func countCalls(cloud *ibmcloud.Cloud, match func(ibmcloud.Call) bool) int {
	return len(slices.DeleteFunc(cloud.Calls(), func(c ibmcloud.Call) bool { return !match(c) }))
}

func ofRoute(part string) func(ibmcloud.Call) bool {
	return func(c ibmcloud.Call) bool { return strings.Contains(c.Route(), part) }
}

func TestTokenIsKeptUntilItIsDueOrRevoked(t *testing.T) {
	cloud, config := standIn(t, ibmcloud.Config{})
	c := newClient(config)
	wantTokens := func(want int) {
		t.Helper()
		_, err := read[clusterReply](t.Context(), c, clusterRoute)
		check(t, err)
		if got := countCalls(cloud, ofRoute("/identity/token")); got != want {
			t.Fatalf("%d tokens were fetched, want %d", got, want)
		}
	}
	wantTokens(1)
	wantTokens(1)
	if left := time.Until(c.tokens.renewAt); left > 48*time.Minute {
		t.Errorf("a token of an hour is renewed in %s, after 80%% of its life", left)
	}
	c.tokens.renewAt = time.Now()
	wantTokens(2)
	cloud.ExpireTokens()
	wantTokens(3)
}

func TestManyCallsAtOnceStayUnderTheRateLimit(t *testing.T) {
	// The client's window is the longer, so that a slow machine bunching the calls cannot fail it.
	cloud, config := standIn(t, ibmcloud.Config{RateWindow: time.Second})
	config.RateWindow = 2 * time.Second
	c := newClient(config)
	var group sync.WaitGroup
	for range 260 {
		group.Go(func() {
			if _, err := read[clusterReply](t.Context(), c, clusterRoute); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if refused := countCalls(cloud, func(c ibmcloud.Call) bool { return c.Status == http.StatusTooManyRequests }); refused > 0 {
		t.Errorf("%d calls were over the limit", refused)
	}
	if most := c.limiter.Burst() + int(float64(c.limiter.Limit())*config.RateWindow.Seconds()); most > 200 {
		t.Errorf("%d calls can fall into one window, and IBM takes 200", most)
	}
}

func TestReadIsTriedAgainAndAtLastNamesTheIncident(t *testing.T) {
	cloud, config := standIn(t, ibmcloud.Config{})
	c := newClient(config)
	cloud.Inject(ibmcloud.Fault{Route: "getCluster", Times: pool.MaxTries - 1})
	_, err := read[clusterReply](t.Context(), c, clusterRoute)
	check(t, err)

	cloud.Inject(ibmcloud.Fault{Route: "getCluster", Times: pool.MaxTries})
	_, err = read[clusterReply](t.Context(), c, clusterRoute)
	if err == nil || !regexp.MustCompile(`HTTP 500, E0004, incident [0-9a-f-]{36}`).MatchString(err.Error()) {
		t.Errorf("the error is %v", err)
	}
}

func TestWriteIsSentOnceWhateverBecomesOfIt(t *testing.T) {
	for _, kind := range []ibmcloud.FaultKind{ibmcloud.Fail, ibmcloud.DropReply} {
		cloud, config := standIn(t, ibmcloud.Config{})
		c := newClient(config)
		// The read leaves a connection open, on which Go's transport would repeat some requests by itself.
		_, err := read[clusterReply](t.Context(), c, clusterRoute)
		check(t, err)
		for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
			cloud.Inject(ibmcloud.Fault{Kind: kind, Route: method + " /v1"})
			err := c.write(t.Context(), method, "/v1/clusters/prod/workerpools/x", object{})
			if sent := countCalls(cloud, ofRoute(method+" /v1")); !errors.Is(err, pool.ErrTransient) || sent != 1 {
				t.Errorf("%s with fault %d was sent %d times, and gave %v", method, kind, sent, err)
			}
		}
	}
}

// serve answers the service's routes with handler, and leaves tokens to the stand-in.
func serve(t *testing.T, handler http.HandlerFunc) client {
	t.Helper()
	_, config := standIn(t, ibmcloud.Config{})
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	config.Endpoint, config.RateWindow = server.URL, 10*time.Millisecond
	return newClient(config)
}

func TestThrottledReadIsWaitedOut(t *testing.T) {
	var calls atomic.Int32
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) <= pool.MaxTries+2 {
			w.WriteHeader(http.StatusTooManyRequests)
		}
		_, _ = w.Write([]byte(`{"id":"x"}`))
	})
	if reply, err := read[clusterReply](t.Context(), c, clusterRoute); err != nil || reply.ID != "x" {
		t.Errorf("the read gave %+v, %v", reply, err)
	}
}

func TestOddRepliesGiveOneClearError(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"Bad Gateway (HTTP 502, incident abc)": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Request-Id", "abc")
			http.Error(w, "<html>\nbroken", http.StatusBadGateway)
		},
		"is not what IBM Cloud sends": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) },
		"HTTP 307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/again", http.StatusTemporaryRedirect)
		},
		"is over 32 MiB": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, maxReplyBytes+1)) },
	} {
		_, err := read[clusterReply](t.Context(), serve(t, handler), clusterRoute)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("the error is %v, want one line with %q", err, want)
		}
	}
}

func TestNamesStayTextInRoutes(t *testing.T) {
	for _, name := range []string{"a/b", "..", "a?b=c&d#e", "a b%2F"} {
		mux := http.NewServeMux()
		mux.HandleFunc("/v1/{zone}/vlans", func(w http.ResponseWriter, r *http.Request) {
			if r.PathValue("zone") != name || r.URL.Query().Get("cluster") != name || len(r.URL.Query()) != 1 {
				t.Errorf("%q arrived as %s", name, r.URL)
			}
			_, _ = w.Write([]byte("[]"))
		})
		_, err := read[[]resourceReply](t.Context(), serve(t, mux.ServeHTTP), query(path("v1", name, "vlans"), "cluster", name))
		check(t, err)
	}
}

func TestConfigThatWouldExposeTheKeyIsRefused(t *testing.T) {
	for endpoint, want := range map[string]string{
		"http://iam.example": "unencrypted", "ftp://127.0.0.1": "unencrypted", "s3cret": "no plain URL", "https://user:s3cret@iam.example": "no plain URL",
		"https://iam.example": "", "http://127.0.0.1:1": "", "http://[::1]:1": "",
	} {
		err := ConfigFrom(func(name string) string { return map[string]string{keyVariable: "k", iamVariable: endpoint}[name] }).check()
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret")) {
			t.Errorf("%s gives %v, want %q", endpoint, err, want)
		}
	}
}
