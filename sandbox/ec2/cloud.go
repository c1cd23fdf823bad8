// Package ec2 is a stand-in for the part of Amazon EC2 that sells and holds reserved capacity. It
// speaks EC2's query protocol on loopback, on a clock that tests can move forward.
//
// It is written from AWS's API model and user guide, and shares no code with the product's client.
// Where AWS leaves something open, it takes the choice that is harder on a client: every search
// issues new offering ids, and an id that is sent twice buys twice.
package ec2

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	day       = 24 * time.Hour
	accountID = "111122223333"
)

// Config sets the stand-in's pace and limits. Its durations pass on the stand-in's clock.
type Config struct {
	// Region is us-east-1 by default.
	Region string
	// PageSize is the most entries on a page, whatever the client asks for. The default is 2.
	PageSize int
	// Lag passes before reads show a purchase.
	Lag time.Duration
	// Payment is spent in payment-pending.
	Payment time.Duration
	// SlotRelease passes before a terminated instance's slot is free.
	SlotRelease time.Duration
	// Searches is how many searches for offerings the account is allowed. Zero is no limit.
	Searches int
}

// Quirks are the ways in which an account can be in trouble.
type Quirks struct {
	// ExpiredCredentials refuses every call.
	ExpiredCredentials bool
	// Denied holds the IAM actions that the credentials lack, such as "CreateTags".
	Denied []string
	// FailPayments leaves what is bought meanwhile unpaid: payment-pending for 12 hours, then payment-failed.
	FailPayments bool
	// ForgetEnded drops expired reservations from reads, as EC2 does in time.
	ForgetEnded bool
}

// Cloud is one region of one AWS account behind an HTTP server.
type Cloud struct {
	config        Config
	keyID, secret string
	server        *httptest.Server

	// mu guards the fields below, and all that they point to.
	mu           sync.Mutex
	ahead        time.Duration
	quirks       Quirks
	subnets      []subnet
	offerings    []*Offering
	stock        []Stock
	quotes       map[string]*Offering
	extensions   map[string]extensionQuote
	soldOut      []string
	searches     int
	reservations []*reservation
	instances    []*instance
	purchases    []Purchase
	pages        map[string]any
	calls        []Call
	faults       []*armedFault
}

// Start serves an account with a subnet in each of three zones, and nothing for sale.
func Start(config Config) *Cloud {
	config.Region = cmp.Or(config.Region, "us-east-1")
	config.PageSize = cmp.Or(config.PageSize, 2)
	c := &Cloud{
		config: config, keyID: "SANDBOX" + rand.Text()[:13], secret: "sandbox-" + rand.Text(),
		quotes: map[string]*Offering{}, extensions: map[string]extensionQuote{}, pages: map[string]any{},
	}
	for _, zone := range c.Zones() {
		c.AddSubnet(zone, nil)
	}
	c.server = httptest.NewServer(http.HandlerFunc(c.gate))
	return c
}

// Close stops the server.
func (c *Cloud) Close() { c.server.Close() }

// Region is the one region that the stand-in serves.
func (c *Cloud) Region() string { return c.config.Region }

// Endpoint is the server's URL.
func (c *Cloud) Endpoint() string { return c.server.URL }

// Env returns the variables, as NAME=value, that point an AWS SDK at the stand-in and nowhere else.
func (c *Cloud) Env() []string {
	return []string{
		"AWS_ACCESS_KEY_ID=" + c.keyID,
		"AWS_SECRET_ACCESS_KEY=" + c.secret,
		"AWS_SESSION_TOKEN=",
		"AWS_REGION=" + c.Region(),
		"AWS_ENDPOINT_URL=" + c.Endpoint(),
		"AWS_ENDPOINT_URL_EC2=" + c.Endpoint(),
		"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false",
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_PROFILE=",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// Getenv looks a name up in Env.
func (c *Cloud) Getenv(name string) string {
	for _, variable := range c.Env() {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// SetQuirks replaces the account's quirks.
func (c *Cloud) SetQuirks(quirks Quirks) {
	c.locked(func() { c.quirks = quirks })
}

// Now reads the stand-in's clock, which runs as the real one does. Every reply states it in its Date header.
func (c *Cloud) Now() (now time.Time) {
	c.locked(func() { now = c.now() })
	return now
}

// Advance moves the clock forward.
func (c *Cloud) Advance(d time.Duration) {
	c.locked(func() { c.ahead += max(d, 0) })
}

// AdvanceTo moves the clock forward to a time, unless that has passed.
func (c *Cloud) AdvanceTo(t time.Time) {
	c.locked(func() { c.ahead += max(t.Sub(c.now()), 0) })
}

func (c *Cloud) now() time.Time { return time.Now().Add(c.ahead).Round(0).UTC() }

// shows reports whether reads have caught up with a write.
func (c *Cloud) shows(written time.Time) bool { return !c.now().Before(written.Add(c.config.Lag)) }

func (c *Cloud) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// newID returns a prefix with 17 hex digits, as EC2's ids are.
func newID(prefix string) string {
	random := make([]byte, 8)
	_, _ = rand.Read(random) // it never fails
	return prefix + "-0" + hex.EncodeToString(random)
}
