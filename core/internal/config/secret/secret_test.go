package secret

import "testing"

func TestMasksKeysAndNotWords(t *testing.T) {
	masker := FromEnviron([]string{
		"CLI_KEY=made-up-1", "GH_TOKEN=made-up-1-and-longer", "DB_PASSWORD=postgres", "CLI_REGION=far-away-1", "SSH_KEY=/home/someone/.ssh/id",
	}, []string{"CLI_KEY", "CLI_REGION"})
	const text = "made-up-1 made-up-1-and-longer postgres far-away-1 /home/someone/.ssh/id"
	const want = "********* ******************** postgres far-away-1 /home/someone/.ssh/id"
	if masker.Text(text) != want || string(masker.Bytes([]byte(text))) != want {
		t.Errorf("got %q", masker.Text(text))
	}
}
