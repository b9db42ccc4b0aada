package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"rollcall.dev/rollcall/internal/analysis/preview"
	"rollcall.dev/rollcall/internal/analysis/snapshot"
	"rollcall.dev/rollcall/internal/cli/render"
	"rollcall.dev/rollcall/internal/cli/terminal"
	"rollcall.dev/rollcall/internal/files/manifest"
	"rollcall.dev/rollcall/internal/kube/dryrun"
	"rollcall.dev/rollcall/internal/text"
)

type planFlags struct {
	input

	files, kustomizations []string
	skipUnrendered        bool
	format                format
	failOn                []string
	maxRemovals           int
	// limited is set when maxRemovals was given.
	limited bool
}

func (a *app) planCommand() *cobra.Command {
	var o planFlags
	cmd := &cobra.Command{
		Use:   "plan (-f FILE | -k DIR)",
		Short: "Show what applying a DaemonSet or a policy would do",
		Long: `Show which nodes would get, replace or lose a pod if the files were applied, in
what order and for how long, and warn of what would go wrong. Nothing is
changed. A ClusterDaemonSetPolicy is planned for every DaemonSet that it covers
or ceases to cover. Other kinds count only where a pod depends on them.

Give the manifests as they are applied. A kustomization needs -k, and a chart,
a patch or an empty file is refused.

A manifest that names no namespace gets that of -n or else the kubeconfig; with
--from, that of -n or else "default".

Exit codes:
  0  There is a plan, and it passes, with or without warnings.
  1  The plan predicts a stall, a refusal or a rollback, or the dump lacks too
     much to tell, or -n seems forgotten; --fail-on changes that. Or more pods
     would be removed than --max-removals allows.
  2  There is no plan: a manifest is invalid, unrendered or changes
     spec.selector, pods cannot be seen, or a dump has the pods but not their
     DaemonSet.`,
		Example: `  rollcall plan -f agent.yaml
  helm template agent ./chart | rollcall plan -f - --max-removals 0
  rollcall plan -k overlays/prod --fail-on default,NoMatchingNode -o markdown
  rollcall plan -f agent.yaml -f policy.yaml --from dump.json -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q: give each file or folder its own -f", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.limited = cmd.Flags().Changed("max-removals")
			return a.runPlan(cmd.Context(), &o)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "Manifests to plan: a file, a folder, or - for stdin; may be repeated")
	flags.StringArrayVarP(&o.kustomizations, "kustomize", "k", nil, "Folder of a kustomization to build and plan; may be repeated, and given beside -f")
	flags.BoolVar(&o.skipUnrendered, "skip-unrendered", false, "Only warn of what may stand for more DaemonSets, such as a HelmRelease, and plan the rest")
	flags.StringSliceVar(&o.failOn, "fail-on", []string{preview.FailOnDefault}, "Exit with 1 on these codes of warnings and outcomes; default stands for a stall, a refusal or a rollback, and none for nothing")
	flags.IntVar(&o.maxRemovals, "max-removals", 0, "Exit with 1 if more pods than this would be removed and not replaced, over all DaemonSets and counting held removals (default: no limit)")
	o.addFromFlag(cmd)
	o.format.addFlag(cmd, formatWide, formatMarkdown)
	a.addValuesFlag(cmd)
	completeFlag(cmd, "kustomize", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
	completeFlag(cmd, "fail-on", cobra.FixedCompletions(preview.FailOnWords(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (o *planFlags) validate() (preview.FailOn, error) {
	failOn, err := preview.ParseFailOn(o.failOn)
	switch {
	case err != nil:
		err = fmt.Errorf("--fail-on: %w", err)
	case len(o.files)+len(o.kustomizations) == 0 || slices.Contains(o.files, "") || slices.Contains(o.kustomizations, ""):
		err = errors.New("give the manifests to plan with -f: a file, a folder, or - for stdin; or a kustomization's folder with -k")
	case slices.Contains(o.files, "-") && slices.Contains(o.from, "-"):
		err = errors.New("-f and --from cannot both read stdin; put one of them in a file")
	case o.maxRemovals < 0:
		err = fmt.Errorf("--max-removals is %d; give 0 or more, or leave it out for no limit", o.maxRemovals)
	}
	return failOn, err
}

func (a *app) runPlan(ctx context.Context, o *planFlags) error {
	failOn, err := o.validate()
	if err != nil {
		return err
	}
	// Whoever reads a pull request does not see stderr.
	var notes strings.Builder
	if o.format == formatMarkdown {
		a.ErrOut = io.MultiWriter(a.ErrOut, &notes)
	}
	manifests, err := a.loadManifests(o)
	if err != nil {
		return err
	}
	scope := scopeOf(manifests)
	scope.Prerequisites, scope.Budgets = true, true
	s, err := a.read(ctx, &o.input, scope)
	if err != nil {
		return err
	}
	if o.dumped() {
		a.checkDumpedNamespaces(manifests, s)
	} else {
		a.readNodeActions(ctx, s, manifests, scope.Namespace)
	}
	runner, err := a.dryRunner(&o.input)
	if err != nil {
		return err
	}
	runner.Values = a.values
	results, err := runner.Preview(ctx, s, manifests)
	if err != nil {
		return err
	}

	// Events play no part in a plan.
	unseen := unseenIn(s, scope.Namespace, snapshot.Events)
	a.warnUnseen(unseen)
	for _, result := range results {
		result.Connect(a.suggested())
	}
	if len(results) == 0 {
		a.say("No DaemonSet's rules come from these files, before or after.")
	}
	if o.dumped() {
		preview.WarnOfGaps(s, results)
	}
	a.warnOfAssumedNamespaces(ctx, o, manifests, s, results)
	verdict := o.judge(results, failOn)
	if o.format == formatMarkdown {
		_, err = io.WriteString(a.Out, render.PlansMarkdown(terminal.Screen{}, results, verdict, notes.String()))
	} else {
		err = a.printAnswer(o.format, newItemList(results, unseen), func(page *terminal.Page) { render.Plans(page, results, o.format == formatWide) })
	}
	if err == nil && verdict != "" {
		return refusal{verdict}
	}
	return err
}

func (a *app) dryRunner(in *input) (*dryrun.Runner, error) {
	if in.dumped() {
		return &dryrun.Runner{}, nil
	}
	config, err := a.connection.config()
	if err != nil {
		return nil, err
	}
	return dryrun.New(config)
}

// scopeOf reads one namespace where that will do, as a user may have rights in no other.
func scopeOf(m *manifest.Manifests) snapshot.Scope {
	docs := m.All()
	if len(docs) == 0 || len(m.ClusterPolicies) > 0 {
		return snapshot.Scope{}
	}
	namespace := docs[0].Object.GetNamespace()
	if slices.ContainsFunc(docs, func(doc manifest.Document) bool { return doc.Object.GetNamespace() != namespace }) {
		return snapshot.Scope{}
	}
	return snapshot.Scope{Namespace: namespace}
}

// judge sets each result's Fails, and returns why the plan fails as a check; nothing if it passes.
func (o *planFlags) judge(results []*preview.Result, failOn preview.FailOn) string {
	var failed, reasons []string
	losses, held := 0, 0
	for _, r := range results {
		losses, held = losses+r.Losses(), held+len(r.Held)
		if r.Fails = failOn.Failures(r); len(r.Fails) > 0 {
			failed = append(failed, fmt.Sprintf("%s/%s (%s)", r.Namespace, r.Name, preview.JoinCodes(r.Fails)))
		}
	}
	if o.limited && losses > o.maxRemovals {
		message := fmt.Sprintf("%s would be removed, more than --max-removals %d allows", text.Count(losses, "pod"), o.maxRemovals)
		if held > 0 {
			message += fmt.Sprintf(" (%d held back for now)", held)
		}
		reasons = append(reasons, message)
	}
	if len(failed) > 0 {
		reasons = append(reasons, "the plan fails for "+text.FirstFew(slices.Values(failed), len(failed))+"; --fail-on chooses the codes that fail it")
	}
	return strings.Join(reasons, "; ")
}
