// Package advice_test follows what explain advises, and checks that the problem is then gone.
package advice_test

import (
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

var sandbox *harness.Sandbox

func TestMain(m *testing.M) {
	harness.Main(m, &sandbox, harness.Options{Stock: true, AdmissionConfig: "testdata/admission.yaml"}, 8)
}
