// Package notify tells webhooks how a rollout goes, without ever making it wait.
package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"poolwright.dev/poolwright/api/v1alpha1"
)

const (
	postTimeout = 10 * time.Second
	tries       = 3
)

// Webhook is a v1alpha1.Notification with its URL, which is a secret.
type Webhook struct {
	name, url string
	events    []v1alpha1.Event
}

// Resolve looks up the URLs. No error repeats one.
func Resolve(stated []v1alpha1.Notification, secret func(name string) (string, error)) (hooks []Webhook, _ error) {
	for i, n := range stated {
		value, err := secret(n.URLFrom)
		if err != nil {
			return nil, fmt.Errorf("notify[%d].urlFrom: %w", i, err)
		}
		if address, err := url.Parse(value); err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
			return nil, fmt.Errorf("notify[%d].urlFrom: %s holds no URL; set it to the webhook's, which starts with https://", i, n.URLFrom)
		}
		hooks = append(hooks, Webhook{n.URLFrom, value, n.Events})
	}
	return hooks, nil
}

// Sender posts messages in the background, in order for each URL. Its zero value is ready.
type Sender struct {
	mu sync.Mutex
	// last is closed once the latest message to a URL has been dealt with.
	last map[string]delivery
}

type delivery struct {
	name  string
	ended chan struct{}
}

// Send returns at once. It calls warn, from another goroutine, for a message that does not arrive.
func (s *Sender) Send(hooks []Webhook, m Message, warn func(string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil {
		s.last = map[string]delivery{}
	}
	told := map[string]bool{}
	for _, hook := range hooks {
		if told[hook.url] || len(hook.events) > 0 && !slices.Contains(hook.events, m.Event) {
			continue
		}
		earlier, this := s.last[hook.url].ended, delivery{hook.name, make(chan struct{})}
		s.last[hook.url], told[hook.url] = this, true
		go func() {
			defer close(this.ended)
			if earlier != nil {
				<-earlier
			}
			if err := hook.deliver(m); err != nil {
				warn(fmt.Sprintf("the webhook in %s was not told of %s: %v", hook.name, m.Event, err))
			}
		}()
	}
}

// Flush waits for the messages under way, for at most limit, and names the webhooks that have not answered.
func (s *Sender) Flush(limit time.Duration) (silent []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for _, d := range s.last {
		select {
		case <-d.ended:
		case <-ctx.Done():
		}
		select {
		case <-d.ended:
		default:
			silent = append(silent, d.name)
		}
	}
	return silent
}

var errBusy = errors.New("it is busy")

// deliver repeats only what was refused for the moment. After no answer, the message may have arrived.
func (h Webhook) deliver(m Message) error {
	body, err := json.Marshal(m.payload())
	for try := 1; err == nil; try++ {
		if err := h.post(body); !errors.Is(err, errBusy) || try == tries {
			return err
		}
		time.Sleep(time.Duration(try) * time.Second / 2)
	}
	return err
}

// post words its own errors, as those of net/http hold the URL.
func (h Webhook) post(body []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), postTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.url, bytes.NewReader(body))
	if err != nil {
		return errors.New("its URL is malformed")
	}
	request.Header.Set("Content-Type", "application/json")
	// A redirect would hand the URL on as the referrer.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return errors.New("it cannot be reached, or does not answer")
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		return fmt.Errorf("%w (status %d)", errBusy, code)
	case code/100 != 2:
		return fmt.Errorf("it answers with status %d", code)
	}
	return nil
}
