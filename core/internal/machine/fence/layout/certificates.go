package layout

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"hmz.local/core/internal/machine/fence"
)

const maxBundle = 4 << 20

// certificateWords are in the names of such as SSL_CERT_FILE, AWS_CA_BUNDLE and npm_config_cafile.
var certificateWords = []string{"CERT", "CA_BUNDLE", "CAINFO", "CAFILE", "CA_FILE", "SSL_ROOTS", "SSL_VERIFY"}

// showCertificates opens each file of certificates that a variable names, whatever hides it.
// Behind a company's proxy nothing can be reached without them, and they are no secret.
func (p *planner) showCertificates() {
	for _, variable := range slices.Concat(os.Environ(), p.Env) {
		name, path, _ := strings.Cut(variable, "=")
		if !filepath.IsAbs(path) || !namesCertificates(name) {
			continue
		}
		real := p.real(path)
		if p.access(real) != fence.Hidden || p.inOriginal(real) {
			continue
		}
		isUsers := os.Getenv(name) == path
		if isBundle(readStart(real, maxBundle), isUsers) {
			p.open(path, fence.Read, "it holds the certificates that "+name+" names")
		}
	}
}

func namesCertificates(variable string) bool {
	upper := strings.ToUpper(variable)
	return slices.ContainsFunc(certificateWords, func(word string) bool { return strings.Contains(upper, word) })
}

// isBundle reports whether a file has certificates, and no key. Only one that hmz's own environment
// names may have text between them: an agent can choose the variables of some commands.
func isBundle(content []byte, mayHaveText bool) bool {
	if !bytes.Contains(content, []byte("CERTIFICATE-----")) || bytes.Contains(content, []byte("PRIVATE KEY")) || len(content) >= maxBundle {
		return false
	}
	if mayHaveText {
		return true
	}
	certificate := regexp.MustCompile(`-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----`)
	return len(bytes.TrimSpace(certificate.ReplaceAll(content, nil))) == 0
}
