package layout

import (
	"testing"

	"hmz.local/core/internal/config/grant"
)

func TestCertificatesAreShownWhereverTheyLie(t *testing.T) {
	const files = `mkdir -p certs .aws .local/share/ca
		printf -- '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n' | tee certs/plain .aws/ca .local/share/ca/root certs/linked certs/unnamed >/dev/null
		(echo 'Our company'; cat certs/plain) | tee certs/titled >certs/notes
		(cat certs/plain; echo '-----BEGIN EC PRIVATE KEY-----') >certs/keyed
		echo secret | tee certs/other >.aws/credentials
		ln -s ../certs/linked work/planted`
	for _, level := range []grant.Level{grant.Tools, grant.None} {
		t.Run(string(level), func(t *testing.T) {
			yard(t)
			sh(t, files)
			for name, path := range map[string]string{
				"NODE_EXTRA_CA_CERTS": "certs/titled", "AWS_CA_BUNDLE": ".aws/ca", "npm_config_cafile": ".local/share/ca/root",
				"SSL_CERT_FILE": "certs/keyed", "PIP_CERT": "certs/other", "CURL_CA_BUNDLE": "work/planted", "NOTES": "certs/unnamed",
			} {
				t.Setenv(name, at("~/"+path))
			}
			r := request("~/work", grant.Grant{User: level})
			r.Env = []string{"CODEX_CA_CERTIFICATE=" + at("~/certs/plain"), "CHOSEN_CERT=" + at("~/certs/notes")}
			wantShown(t, r, "certs/plain certs/titled .aws/ca .local/share/ca/root",
				"certs/keyed certs/other certs/unnamed certs/notes .aws/credentials")
			if level == grant.None { // the other shows what a project links to
				wantShown(t, r, "", "certs/linked")
			}
		})
	}
}
