package capacityblock_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"poolwright.dev/poolwright/sandbox/ec2"
	"poolwright.dev/poolwright/test/rig"
)

// documentedPolicy returns the actions of the IAM policy in the docs, by the Sid of their statement.
func documentedPolicy(t *testing.T) map[string][]string {
	t.Helper()
	page, err := os.ReadFile("../../docs/capacity-blocks.md")
	_, text, _ := strings.Cut(string(page), "```json")
	var policy struct {
		Statement []struct {
			Sid    string
			Action []string
		}
	}
	if err != nil || json.NewDecoder(strings.NewReader(text)).Decode(&policy) != nil {
		t.Fatalf("the docs hold no policy: %v", err)
	}
	actions := map[string][]string{}
	for _, statement := range policy.Statement {
		actions[statement.Sid] = statement.Action
	}
	return actions
}

func TestDocumentedPolicyIsEnoughAndEachMissingPermissionIsNamed(t *testing.T) {
	t.Parallel()
	policy := documentedPolicy(t)
	for name, statements := range map[string][]string{"purchase": {"Read", "Buy", "TagOnPurchase"}, "extension": {"Read", "Extend"}} {
		s := newShop(t, lagging)
		line := deals[name].prepare(s)
		var allowed []string
		for _, sid := range statements {
			allowed = append(allowed, policy[sid]...)
		}
		for _, action := range allowed {
			s.EC2.SetQuirks(ec2.Quirks{Denied: []string{strings.TrimPrefix(action, "ec2:")}})
			s.refuses(line, "lack the permission "+action+" in us-east-1")
		}
		s.EC2.SetQuirks(ec2.Quirks{})
		s.Must(4, line)
		deals[name].finish(s, line)
		for _, call := range s.EC2.Calls() {
			if !slices.Contains(allowed, "ec2:"+call.Action) {
				t.Errorf("the %s calls %s, which the policy lacks", name, call.Action)
			}
		}
	}
}

func TestExpiredCredentialsGiveOneClearError(t *testing.T) {
	t.Parallel()
	sideBySide(t, deals, func(t *testing.T, d deal) {
		s := newShop(t, lagging)
		line := d.prepare(s)
		expire := func() { s.EC2.SetQuirks(ec2.Quirks{ExpiredCredentials: true}) }
		expire()
		s.refuses(line, "the AWS credentials have expired", "aws sso login")
		s.refuses(rig.Line("blocks list"), "the AWS credentials have expired")

		// They can also expire at the last moment, when the request has been claimed.
		s.EC2.SetQuirks(ec2.Quirks{})
		s.EC2.Inject(ec2.Fault{Kind: ec2.Delay, Only: ec2.Call.DryRun, OnHit: expire})
		s.Must(1, line, "nothing was bought: the AWS credentials have expired")
		s.bill(0)
		s.EC2.SetQuirks(ec2.Quirks{})
		s.Must(4, line)
	})
}

func TestUnusableCredentialsAreExplainedAndNeverPrinted(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{})
	config := filepath.Join(t.TempDir(), "config")
	s.Check(os.WriteFile(config, []byte("[default]\ncredential_process = echo SecretAccessKey hunter2\n"), 0o600))
	for want, env := range map[string][]string{
		"no usable AWS credentials: none are configured": {"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="},
		"credential_process failed":                      {"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_CONFIG_FILE=" + config, "PATH=" + os.Getenv("PATH")},
		"does not accept the AWS credentials":            {"AWS_ACCESS_KEY_ID=OTHER", "AWS_SECRET_ACCESS_KEY=hunter2"},
		"no AWS region is set":                           {"AWS_REGION="},
	} {
		cmd := s.program(rig.Line("blocks list"), env...)
		_ = cmd.Run() // its exit is checked below
		if result := resultOf(cmd); result.Code != 1 || !strings.Contains(result.Err, want) || strings.Count(result.Err, "\n") != 1 || strings.Contains(result.Err, "hunter2") {
			t.Errorf("want one line with %q, got %d:\n%s", want, result.Code, result)
		}
	}
}

func TestReservationInTheWrongZoneStopsEveryPurchase(t *testing.T) {
	t.Parallel()
	s := newShop(t, ec2.Config{})
	s.offer(ec2.Offering{})
	buying := s.PoolFile("buying", s.spec)
	held := s.hold(ec2.Reservation{Block: true, Zone: "us-east-1b"})
	s.refuses(append(rig.Line("apply --yes --buy -f", buying), s.line("")...), held.ID+" is in zone us-east-1b", "the pool's subnet is in us-east-1a")
}
