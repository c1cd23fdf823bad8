package ionos_test

import (
	"strings"
	"testing"

	"poolwright.dev/poolwright/test/rig"
)

func TestImportedPoolDoesNotInheritCrossplanesDefaultDeletionPolicy(t *testing.T) {
	w := startCrossplane(t)
	w.own(properties{NodeCount: 1}, "")
	imported := w.Must(0, w.at("import --via Crossplane"), "via: Crossplane").Out
	if strings.Contains(imported, "deletionPolicy") {
		t.Errorf("the operator would delete a pool that it did not create:\n%s", imported)
	}
	w.Must(0, rig.Line("plan --detailed-exitcode -f", w.File(imported)))
}
