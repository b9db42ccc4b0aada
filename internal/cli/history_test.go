package cli_test

import "testing"

const storedFormat = "../../api/v1alpha1/testdata/stored/format-1/"

func TestHistoryPages(t *testing.T) {
	t.Setenv("COLUMNS", "120")
	matchGolden(t, "testdata/history/archived.golden", transcript(t, storedFormat+"controllerrevision-history.yaml", []string{
		"history agent", "history -A", "history agent --since 2026-03-06T02:01:20Z -o json", "history --since 2027-01-01T00:00:00Z", "history --since yesterday",
	}))
}

func TestAPolicyFromBeforeTheHistoryHasAnEmptyOne(t *testing.T) {
	t.Setenv("COLUMNS", "120")
	matchGolden(t, "testdata/history/empty.golden", transcript(t, storedFormat+"rollout", []string{"history agent", "history -o json", "history agnet"}))
}
