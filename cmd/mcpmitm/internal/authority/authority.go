// Package authority keeps the certificate authority with which the forward proxy opens TLS. It is made on first use for
// one user, and its key never leaves the state directory.
package authority

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/mcpmitm/mcpmitm/cmd/mcpmitm/internal/atomicfile"
)

// Authority is the key, and the files that clients can be pointed at.
type Authority struct {
	tls.Certificate
	CertFile string // its certificate alone
	// BundleFile has the system's roots as well, for clients whose setting replaces them instead of adding to them.
	BundleFile string
}

// Load returns the authority kept in dir, making it if there is none.
func Load(dir string) (*Authority, error) {
	keyFile := filepath.Join(dir, "ca-key.pem")
	if _, err := os.Stat(keyFile); errors.Is(err, fs.ErrNotExist) {
		if err := create(keyFile); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, fmt.Errorf("cannot make a certificate authority: %w; set MCPMITM_DIR to a writable folder", err)
		}
	}
	pair, err := tls.LoadX509KeyPair(keyFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; remove it to have a new certificate authority made", keyFile, err)
	}
	a := &Authority{pair, filepath.Join(dir, "ca.pem"), filepath.Join(dir, "ca-bundle.pem")}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})
	return a, errors.Join(
		publish(a.CertFile, cert, (*atomicfile.File).Commit),
		publish(a.BundleFile, append(cert, systemRoots()...), (*atomicfile.File).Commit),
	)
}

func create(keyFile string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"mcpmitm"}, CommonName: "mcpmitm local authority " + rand.Text()[:8]},
		NotBefore: time.Now().AddDate(0, -2, 0), NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
	// The file is never replaced, so that proxies that start together agree on one key.
	return publish(keyFile, append(keyPEM, certPEM...), (*atomicfile.File).CommitNew)
}

// publish gives a file its content in one step, readable by the user alone.
func publish(name string, content []byte, commit func(*atomicfile.File) error) error {
	if old, err := os.ReadFile(name); err == nil && bytes.Equal(old, content) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	f, err := atomicfile.Create(name)
	if err != nil {
		return err
	}
	defer f.Discard()
	if _, err := f.Write(content); err != nil {
		return err
	}
	return commit(f)
}
