package notify

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// Slack acts on what stands between < and >, and Mattermost on mentions and links outside a code block.
func TestNamesStayTextInTheMessage(t *testing.T) {
	nasty := rapid.StringOf(rapid.SampledFrom([]rune("`<>!@channel|[]()\n\r\u202e ")))
	rapid.Check(t, func(t *rapid.T) {
		m := Message{Event: v1alpha1.EventFailed, Summary: nasty.Draw(t, "summary"), Details: rapid.SliceOf(nasty).Draw(t, "details"), Reason: nasty.Draw(t, "reason")}
		inside, opened := strings.CutPrefix(m.payload().Text, "Poolwright: Failed\n```\n")
		inside, closed := strings.CutSuffix(inside, "\n```")
		if !opened || !closed || strings.ContainsAny(inside, "`<>\r\u202e") {
			t.Fatalf("the text is %q", m.payload().Text)
		}
	})
}

func TestBusyWebhookIsTriedAgainAndARedirectIsNotFollowed(t *testing.T) {
	for _, c := range []struct {
		first, posts int
		warning      string
	}{{http.StatusTooManyRequests, 2, ""}, {http.StatusNotFound, 1, "status 404"}, {http.StatusTemporaryRedirect, 1, "status 307"}} {
		var posts atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if posts.Add(1) == 1 {
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(c.first)
			}
		}))
		hooks, err := Resolve([]v1alpha1.Notification{{URLFrom: "HOOK"}}, func(string) (string, error) { return server.URL + "/hunter2", nil })
		var sender Sender
		var warning string
		sender.Send(hooks, Message{Event: v1alpha1.EventStarted}, func(text string) { warning = text })
		sender.Flush(time.Minute)
		if server.Close(); err != nil || int(posts.Load()) != c.posts || !strings.HasSuffix(warning, c.warning) || (warning == "") != (c.warning == "") {
			t.Errorf("after status %d: %d posts, %q, %v", c.first, posts.Load(), warning, err)
		}
	}
}
