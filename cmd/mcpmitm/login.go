package main

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/signin"
	"github.com/mcpmitm/mcpmitm/internal/flagerr"
	"github.com/mcpmitm/mcpmitm/internal/human"
	"github.com/mcpmitm/mcpmitm/internal/secret"
	"github.com/mcpmitm/mcpmitm/proxy"
	"github.com/mcpmitm/mcpmitm/sessions/wire"
)

func loginCommand(a *app) *cobra.Command {
	var target targetFlags
	var how signInFlags
	cmd := &cobra.Command{
		Use:   "login [flags] URL",
		Short: "Sign in to a server with OAuth, and keep the token",
		Long: `Sign in to a server with OAuth, and keep the token. Commands such as call and audit then use the token, and
refresh it. If signing in fails, the error names the step and the cause, and the exit status is 2.`,
		Example: `  mcpmitm login https://mcp.example.com/mcp
  mcpmitm login --client-id ID --redirect-uri http://127.0.0.1:8976/callback https://mcp.example.com/mcp
  MCPMITM_CLIENT_SECRET=… mcpmitm login --client-id ID --client-credentials https://mcp.example.com/mcp`,
		Args: oneURL,
		RunE: func(cmd *cobra.Command, args []string) error {
			if how.options.Mode == signin.Never {
				return flagerr.Errorf("sign-in", "--sign-in never leaves login nothing to do; use browser or headless")
			}
			if err := how.validate(); err != nil {
				return err
			}
			server, err := target.remoteAt(args[0])
			if err != nil {
				return err
			}
			a.secrets.AddTarget(wire.Target{URL: server.URL})
			client, err := how.client(a, server, signin.Browser)
			if err != nil {
				return err
			}
			ctx, stop := interruptible(cmd.Context())
			defer stop()
			status, err := client.Login(ctx)
			if err != nil {
				return err
			}
			printSignIn(a, server.URL, status)
			return nil
		},
	}
	flags := cmd.Flags()
	how.add(flags)
	flags.Lookup("sign-in").Usage = "`how` to follow the authorization URL: browser (the default) or headless"
	target.addTrust(flags)
	return cmd
}

func printSignIn(a *app, url string, status signin.Status) {
	life := "does not say when it expires"
	if !status.Expires.IsZero() {
		life = "expires in " + time.Until(status.Expires).Round(time.Second).String()
	}
	if status.Renews {
		life += ", and is renewed by itself"
	}
	if status.Scope != "" {
		life = fmt.Sprintf("has the scope %q, %s", status.Scope, life)
	}
	out := a.secrets.Writer(os.Stdout)
	fmt.Fprintln(out, human.Printable(fmt.Sprintf("Signed in to %s at %s.", secret.MaskURL(url), status.Issuer)))
	fmt.Fprintf(out, "The token %s. It is kept in %s.\n", life, status.File)
}

func logoutCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "logout URL",
		Short:   "Forget the token for a server",
		Long:    "Forget the token for a server. It is not revoked, and a proxy that is running goes on with it until it expires.",
		Example: "  mcpmitm logout https://mcp.example.com/mcp",
		Args:    oneURL,
		RunE: func(_ *cobra.Command, args []string) error {
			client, err := new(signInFlags).client(a, proxy.Target{URL: args[0]}, signin.Never)
			if err != nil {
				return err
			}
			removed, err := client.Logout()
			switch {
			case err != nil:
				return err
			case removed == 0:
				fmt.Printf("There was no token for %s.\n", secret.MaskURL(args[0]))
			default:
				fmt.Printf("Forgot the token for %s.\n", secret.MaskURL(args[0]))
			}
			return nil
		},
	}
}

func oneURL(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes the server's URL, such as https://mcp.example.com/mcp", cmd.Name())
	}
	return nil
}
