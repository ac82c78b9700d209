package authority

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"unsafe"

	"golang.org/x/sys/windows"
)

// systemRoots returns the system's roots as PEM, or nothing if it has none.
func systemRoots() (roots []byte) {
	store, err := windows.CertOpenSystemStore(0, windows.StringToUTF16Ptr("ROOT"))
	if err != nil {
		return nil
	}
	defer windows.CertCloseStore(store, 0) //nolint:errcheck // it was only read
	var entry *windows.CertContext
	for {
		entry, err = windows.CertEnumCertificatesInStore(store, entry) // which frees the previous entry
		if err != nil {
			return roots
		}
		der := bytes.Clone(unsafe.Slice(entry.EncodedCert, entry.Length))
		if trustedForServers(der) {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
		}
	}
}

// trustedForServers asks Windows, whose store also holds roots that have expired, are distrusted, or only sign code.
func trustedForServers(der []byte) bool {
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return false
	}
	_, err = cert.Verify(x509.VerifyOptions{})
	return err == nil
}
