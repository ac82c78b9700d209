//go:build unix

package authority

import "os"

// systemBundles are where systems keep the roots that they trust.
var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}

// systemRoots returns the system's roots as PEM, or nothing if it has none.
func systemRoots() []byte {
	for _, name := range systemBundles {
		if roots, err := os.ReadFile(name); err == nil {
			return roots
		}
	}
	return nil
}
