package serve

import (
	"context"
	"net/http"
	"slices"

	"code.gitea.io/sdk/gitea"

	"hmz.local/core/internal/env/forge"
)

// person returns the author of some text. Text that was imported from another server is filed under
// whoever imported it, and names its real author, who is not a user here.
func (g *giteaClient) person(ctx context.Context, user *gitea.User, importedAuthor string) (forge.Person, error) {
	if user == nil || importedAuthor != "" {
		return forge.Person{Name: importedAuthor}, nil
	}
	return g.people.named(ctx, user.UserName)
}

func isWriteMode(mode gitea.AccessMode) bool {
	return mode == gitea.AccessModeWrite || mode == gitea.AccessModeAdmin || mode == gitea.AccessModeOwner
}

// mayWrite asks for the user's permission first. But Gitea tells that only to the repository's
// administrators, and leaves out what a team may do with the code alone.
func (g *giteaClient) mayWrite(ctx context.Context, user string) (bool, error) {
	level, _, err := g.api(ctx).CollaboratorPermission(g.owner, g.name, user)
	isTold := err == nil
	if !isTold && statusOf(err) != http.StatusForbidden {
		return false, err
	}
	if level != nil && isWriteMode(level.Permission) {
		return true, nil
	}
	teams, _, err := g.api(ctx).GetRepoTeams(g.owner, g.name)
	isPersonal := statusOf(err) == http.StatusMethodNotAllowed
	switch {
	case isPersonal && isTold:
		return false, nil
	case isPersonal:
		// Here, exactly those who may write can be assigned. In an organisation, readers can too.
		writers, _, err := g.api(ctx).GetAssignees(g.owner, g.name)
		return slices.ContainsFunc(writers, func(writer *gitea.User) bool { return writer.UserName == user }), err
	case err != nil:
		return false, err
	}
	return g.writesByTeam(ctx, user, teams)
}

// writesByTeam looks for the user in the teams that may write the code. Gitea shows a team's members
// only to them and to the organisation's owners, but tells anyone who the owners are.
func (g *giteaClient) writesByTeam(ctx context.Context, user string, teams []*gitea.Team) (bool, error) {
	for _, team := range teams {
		if team.Permission != gitea.AccessModeAdmin && !isWriteMode(gitea.AccessMode(team.UnitsMap["repo.code"])) {
			continue
		}
		if _, _, err := g.api(ctx).GetTeamMember(team.ID, user); !isWithheld(err) {
			return err == nil, err
		}
	}
	rights, _, err := g.api(ctx).GetOrgPermissions(g.owner, user)
	return err == nil && rights.IsOwner, err
}
