package vendormock

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"hmz.local/sdk/plugin/sandbox"
)

// A proxy leads every CONNECT to one TLS server of its own, whatever the host.
type proxy struct {
	url           string
	authorityFile string

	key       *ecdsa.PrivateKey // of the authority, and of each host
	authority *x509.Certificate
	server    *httptest.Server
}

func startProxy(t testing.TB, handler http.Handler) *proxy {
	t.Helper()
	p := &proxy{authorityFile: filepath.Join(sandbox.TempDir(t), "authority.crt")}
	if err := p.makeAuthority(); err != nil {
		t.Fatal(err)
	}
	p.server = httptest.NewUnstartedServer(handler)
	p.server.TLS = &tls.Config{GetCertificate: p.certify}
	p.server.Config.ErrorLog = log.New(io.Discard, "", 0) // a CLI that exits cuts its handshakes short
	p.server.StartTLS()
	front := httptest.NewServer(http.HandlerFunc(p.tunnel))
	p.url = front.URL
	t.Cleanup(func() {
		front.Close()
		p.server.CloseClientConnections()
		p.server.Close()
	})
	return p
}

func (p *proxy) makeAuthority() (err error) {
	p.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := certificateFor("a test's authority")
	template.IsCA = true
	template.KeyUsage = x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, template, template, &p.key.PublicKey, p.key)
	if err != nil {
		return err
	}
	p.authority, err = x509.ParseCertificate(der)
	if err != nil {
		return err
	}
	return os.WriteFile(p.authorityFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644)
}

// certify makes a certificate for the host that the client asks for.
func (p *proxy) certify(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	template := certificateFor(hello.ServerName)
	template.DNSNames = []string{hello.ServerName}
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	der, err := x509.CreateCertificate(rand.Reader, template, p.authority, &p.key.PublicKey, p.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: p.key}, err
}

func certificateFor(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(24 * time.Hour), BasicConstraintsValid: true}
}

func (p *proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect {
		http.Error(w, "the mock takes only CONNECT", http.StatusMethodNotAllowed)
		return
	}
	far, err := new(net.Dialer).DialContext(r.Context(), "tcp", p.server.Listener.Addr().String())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer near.Close()
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n") // a failure ends the copies too
	go func() {
		_, _ = io.Copy(far, buffered)
		far.Close()
	}()
	_, _ = io.Copy(near, far)
}
