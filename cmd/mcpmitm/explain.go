package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/invariant"
	"github.com/mcpmitm/mcpmitm/mutate"
)

func explainCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:   "explain [ID…]",
		Short: "Explain a check or a fault, or list them all",
		Example: `  mcpmitm explain                        # list every check and fault
  mcpmitm explain rpc.id-type-changed    # the rule, what is not reported, and the fix
  mcpmitm explain 'leak.*'               # a family of checks
  mcpmitm explain orphan                 # a fault and its options`,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return explainable(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, names []string) error {
			var page strings.Builder
			w := tabwriter.NewWriter(&page, 0, 0, 2, ' ', 0)
			if len(names) == 0 {
				listExplainable(w)
			}
			for _, name := range names {
				found := explain(w, strings.ToLower(strings.TrimSpace(name)))
				if !found {
					hint := cmp.Or(human.DidYouMean(name, explainable()), "; mcpmitm explain lists them")
					return fmt.Errorf("no check or fault is called %q%s", name, hint)
				}
			}
			_ = w.Flush() // a strings.Builder takes everything
			_, err := fmt.Fprintln(cmd.OutOrStdout(), strings.TrimSpace(page.String()))
			return err
		},
	}
}

func explainable() (names []string) {
	for _, check := range invariant.Checks() {
		names = append(names, check.ID)
	}
	for _, fault := range mutate.Catalogue() {
		names = append(names, fault.Name)
	}
	return names
}

func listExplainable(w io.Writer) {
	fmt.Fprintln(w, "CHECK\tSIDE\tSEVERITY\tRULE")
	for _, c := range invariant.Checks() {
		rule, _, _ := strings.Cut(c.Rule, ". ")
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\n", c.ID, cmp.Or(c.Side, "either"), c.Severity, strings.TrimSuffix(rule, "."))
	}
	fmt.Fprintln(w, "\nFAULT\tTHE RECEIVER GETS")
	for _, f := range mutate.Catalogue() {
		fmt.Fprintf(w, "%s\t%s\n", f.Name, f.Summary)
	}
	fmt.Fprintln(w, "\nmcpmitm explain NAME says more about one of them.")
}

// explain describes the fault of that name, or else the checks that match it as a glob or a family. It reports whether
// there was any.
func explain(w io.Writer, name string) (found bool) {
	if fault, ok := mutate.Lookup(name); ok {
		explainFault(w, fault)
		return true
	}
	for _, c := range invariant.Checks() {
		if !invariant.Allowed([]string{name, name + ".*"}, c.ID) {
			continue
		}
		found = true
		fmt.Fprintf(w, "%s: %s\n\n", c.ID, c.Rule)
		fmt.Fprintf(w, "  Severity\t%s\n  Basis\t%s\n", c.Severity, c.Bases())
		fmt.Fprintf(w, "  Side\t%s\n  Revisions\t%s\n", cmp.Or(c.Side, "either"), c.Revisions())
		if c.Command != "" {
			fmt.Fprintf(w, "  Found by\tmcpmitm %s\n", strings.ReplaceAll(c.Command, " or ", " or mcpmitm "))
		}
		fmt.Fprintf(w, "  Not reported\t%s\n  Fix\t%s\n", c.Except, c.Hint)
		fmt.Fprintf(w, "  Link\t%s\n", c.Link())
		fmt.Fprintf(w, "  To silence it\t--allow %s\n\n", c.ID)
	}
	return found
}

func explainFault(w io.Writer, f mutate.Fault) {
	fmt.Fprintf(w, "%s: %s\n\n", f.Name, strings.TrimSpace("The receiver gets "+f.Summary+". "+f.Detail))
	if f.Legal {
		fmt.Fprint(w, "This is legal traffic: a receiver that fails has a bug.\n\n")
	}
	fmt.Fprintf(w, "  --fault %s\n\nActs on: %s (the default)", human.ShellPaste(f.Example), f.On[0])
	for _, kind := range f.On[1:] {
		fmt.Fprint(w, ", ", kind)
	}
	fmt.Fprint(w, "\n\n")
	if keys := f.Keys(); len(keys) > 0 {
		fmt.Fprintln(w, "Options:")
		explainOptions(w, keys, f.Forms)
	}
	fmt.Fprintln(w, "Selectors, which every fault takes:")
	explainOptions(w, mutate.Selectors(), nil)
}

func explainOptions(w io.Writer, options []mutate.Option, forms []mutate.Form) {
	for _, o := range options {
		switch {
		case o.Name == "as":
			for _, form := range forms {
				summary := form.Summary
				if form.Name == o.Default {
					summary += " (the default)"
				}
				fmt.Fprintf(w, "  as=%s\t%s\n", form.Name, summary)
			}
		case o.Required:
			fmt.Fprintf(w, "  %s\t%s (required)\n", o.Usage(), o.Summary)
		case o.Default != "":
			fmt.Fprintf(w, "  %s\t%s (default: %s)\n", o.Usage(), o.Summary, o.Default)
		default:
			fmt.Fprintf(w, "  %s\t%s\n", o.Usage(), o.Summary)
		}
	}
	fmt.Fprintln(w)
}
