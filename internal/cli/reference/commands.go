package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commandsPage describes every command. It refuses one whose help lacks a description, exit codes or an example.
func commandsPage(root *cobra.Command) (*page, error) {
	p := newPage("Command reference", "the help texts in internal/cli")
	errs := []error{describe(p, root)}
	var commands []*cobra.Command
	var index [][]string
	for _, cmd := range root.Commands() {
		switch {
		case !cmd.IsAvailableCommand():
		case cmd.Name() == "completion":
			// This one is cobra's, and its help differs with the shell.
			index = append(index, []string{code(cmd.Name()), prose(cmd.Short) + "; see " + code(cmd.CommandPath()+" --help")})
		default:
			commands = append(commands, cmd)
			index = append(index, []string{link(code(cmd.Name()), cmd.CommandPath()), prose(cmd.Short)})
		}
	}
	p.table([]string{"Command", "Purpose"}, index)
	const shared = "Flags of every command"
	p.add("Each also takes " + link("the flags that choose a cluster and a namespace", shared) + ".")

	for _, cmd := range commands {
		p.add("## " + cmd.CommandPath())
		p.fence("text", root.Name()+" "+cmd.Use+" [flags]")
		errs = append(errs, describe(p, cmd))
		if cmd.Example == "" {
			errs = append(errs, fmt.Errorf("%s: the help has no example", cmd.CommandPath()))
		}
		p.fence("sh", indentation.ReplaceAllString(cmd.Example, ""))
		listFlags(p, cmd.LocalFlags())
	}
	p.add("## " + shared)
	p.add("These mean what they mean to kubectl.")
	listFlags(p, root.PersistentFlags())
	return p, errors.Join(errs...)
}

var (
	indentation = regexp.MustCompile(`(?m)^  `)
	// exitCode is one entry under "Exit codes:", with the deeper lines that continue it.
	exitCode = regexp.MustCompile(`(?m)^  (\d)  (.*(?:\n   .*)*)`)
)

func describe(p *page, cmd *cobra.Command) error {
	text, codes, _ := strings.Cut(cmd.Long, "\n\nExit codes:\n")
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		p.add(prose(paragraph))
	}
	var rows [][]string
	for _, match := range exitCode.FindAllStringSubmatch(codes, -1) {
		rows = append(rows, []string{match[1], prose(match[2])})
	}
	if len(rows) == 0 || strings.TrimSpace(exitCode.ReplaceAllString(codes, "")) != "" {
		return fmt.Errorf(`%s: the help must end with a paragraph "Exit codes:" of lines such as "  0  It worked."`, cmd.CommandPath())
	}
	p.table([]string{"Exit code", "Meaning"}, rows)
	return nil
}

// statedDefault is how a usage text gives a default that the flag's value does not show.
var statedDefault = regexp.MustCompile(` \(default:? ([^)]+)\)$`)

func listFlags(p *page, flags *pflag.FlagSet) {
	var rows [][]string
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name := code(strings.TrimSpace("--" + f.Name + " " + value))
		if f.Shorthand != "" {
			name = code("-"+f.Shorthand) + ", " + name
		}
		preset := ""
		if stated := statedDefault.FindStringSubmatch(usage); stated != nil {
			preset, usage = stated[1], strings.TrimSuffix(usage, stated[0])
		} else if !slices.Contains([]string{"", "[]", "false"}, f.DefValue) {
			preset = code(f.DefValue)
		}
		rows = append(rows, []string{name, preset, prose(usage)})
	})
	p.table([]string{"Flag", "Default", "Meaning"}, rows)
}
