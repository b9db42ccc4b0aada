package harness_test

import (
	"net"
	"testing"

	"rollcall.dev/rollcall/test/harness"
)

func TestFreeAddressesDifferAndStayClaimed(t *testing.T) {
	given := map[string]bool{}
	for range 100 {
		address := harness.FreeAddress(t)
		if given[address] {
			t.Fatalf("%s was given twice", address)
		}
		given[address] = true
		if claim, err := net.ListenPacket("udp", address); err == nil {
			t.Errorf("another test process could claim %s", address)
			harness.Must(t, claim.Close())
		}
		listener, err := net.Listen("tcp", address)
		harness.Must(t, err)
		harness.Must(t, listener.Close())
	}
}
