package pgtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// An authority signs certificates, and writes them to its folder as NAME.crt and NAME.key.
type authority struct {
	dir  string
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

func newAuthority(dir string) (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	cert := template("ca")
	cert.IsCA, cert.BasicConstraintsValid, cert.KeyUsage = true, true, x509.KeyUsageCertSign
	a := &authority{dir, cert, key}
	_, _, err = a.write(cert, key)
	return a, err
}

// issue makes a certificate that serves as the login of that name, or as a server at 127.0.0.1.
func (a *authority) issue(name string) (certFile, keyFile string, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", "", err
	}
	cert := template(name)
	cert.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	return a.write(cert, key)
}

func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:   pkix.Name{CommonName: name},
		NotBefore: time.Now().Add(-time.Hour),
		NotAfter:  time.Now().Add(24 * time.Hour),
	}
}

func (a *authority) write(cert *x509.Certificate, key *ecdsa.PrivateKey) (certFile, keyFile string, err error) {
	certDER, certErr := x509.CreateCertificate(rand.Reader, cert, a.cert, key.Public(), a.key)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	base := filepath.Join(a.dir, cert.Subject.CommonName)
	return base + ".crt", base + ".key", errors.Join(certErr, keyErr,
		os.WriteFile(base+".crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600),
		os.WriteFile(base+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
}
