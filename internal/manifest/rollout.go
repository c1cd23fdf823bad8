package manifest

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"

	"go.yaml.in/yaml/v3"

	"poolwright.dev/poolwright/api/v1alpha1"
)

// maxClusters bounds a Rollout's fleet.
const maxClusters = 1000

func (r *Reader) rollout(doc Document) {
	if !doc.HasAPIVersion(v1alpha1.APIVersion) && doc.Text("apiVersion") != "" {
		return
	}
	if r.rolloutSchema == nil {
		var err error
		if r.rolloutSchema, err = schemaOf(rolloutCRD); err != nil {
			doc.Fail(doc.Root, "", "%v", err)
			return
		}
	}
	if name := doc.Text("metadata", "name"); name != "" {
		r.declareOnce(doc, fmt.Sprintf("a Rollout named %s", Quote(name)), "rename one of them")
	}
	var rollout v1alpha1.Rollout
	if doc.top = r.rolloutSchema; doc.decode(r.rolloutSchema, field{}, &rollout) {
		checkClusters(doc)
		r.Set.Rollouts = append(r.Set.Rollouts, rollout)
	}
}

// checkClusters holds the rules that span the waves, which would cost a CRD too much.
func checkClusters(doc Document) {
	lines := map[string]int{}
	eachCluster(doc, "waves", func(name *yaml.Node, path string) {
		switch line, seen := lines[name.Value]; {
		case seen:
			doc.Fail(name, path, "%s is in an earlier wave too, at line %d; keep one", Quote(name.Value), line)
		case len(lines) == maxClusters:
			doc.Fail(name, path, "a Rollout has at most %d clusters; split it", maxClusters)
		}
		lines[name.Value] = name.Line
	})
	eachCluster(doc, "overrides", func(name *yaml.Node, path string) {
		if _, seen := lines[name.Value]; !seen {
			doc.Fail(name, path, "%s is in no wave; correct the name, or remove it", Quote(name.Value))
		}
	})
}

func eachCluster(doc Document, key string, visit func(name *yaml.Node, path string)) {
	list, found := Find(doc.Root, "spec", key)
	for i := 0; found && i < len(list.Value.Content); i++ {
		clusters, _ := Find(Resolve(list.Value.Content[i]), "clusters")
		for j, name := range clusters.Value.Content {
			visit(Resolve(name), fmt.Sprintf("spec.%s[%d].clusters[%d]", key, i, j))
		}
	}
}

var variableName = regexp.MustCompile(`^[A-Za-z_][-A-Za-z0-9_.]{0,62}$`)

// checkVariable does not repeat the text, which may be the secret itself.
func checkVariable(text string) error {
	if !variableName.MatchString(text) {
		return errors.New("this takes the name of a variable or of a Secret's key, and not the value; write it like SLACK_WEBHOOK_URL")
	}
	return nil
}

// checkServer does not repeat the text, which may hold a password.
func checkServer(text string) error {
	switch address, err := url.Parse(text); {
	case err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "":
		return errors.New("it is no URL; write it like http://prometheus.monitoring:9090")
	case address.User != nil || address.RawQuery != "" || address.Fragment != "":
		return errors.New("it holds a login or a query; give only the server's address, and a token in tokenFrom")
	}
	return nil
}
