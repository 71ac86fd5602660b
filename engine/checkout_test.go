package engine

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock-run/paddock/engine/event"
	"github.com/paddock-run/paddock/engine/request"
	"github.com/paddock-run/paddock/internal/testrig"
	"github.com/paddock-run/paddock/internal/testrig/assert"
)

const envSecret = "live-0123456789"

var dirtyWithEnv = with(`"dirty": true, "copy": [".env"]`)

// newDirtyRig has an edit, an untracked file and an ignored one.
func newDirtyRig(t *testing.T, yaml string) *rig {
	u := newRigFor(t, yaml)
	for name, content := range map[string]string{"README.md": "edited\n", "notes": "mine\n", ".gitignore": ".env\n", ".env": "PAY_TOKEN=" + envSecret + "\n"} {
		u.Write(u.Repo, name, content)
	}
	return u
}

func TestADirtyRunIsRecoveredAndResumedFromTheUsersWork(t *testing.T) {
	u := newDirtyRig(t, agent)
	u.run(`finish $(ls)`).wantOutput("README.md").wantWarning("add --dirty")
	defer assert.Freeze(t, u.Repo)()
	id := u.crash(`echo more >>notes; cp .env leak; finish ok`, dirtyWithEnv)
	u.engine = u.newEngine(Config{})
	crashed := u.follow(id).want(event.Failure, event.ReasonPluginLost).wantWarning("holds one of this run's secrets")
	assert.Contains(t, crashed.diff(), " mine\n+more\n")
	assert.Equal(t, crashed.result.Changes.Files, 2)

	resumed := u.run(`rm leak; finish $(cat README.md notes .env)`, resuming(id)).want(event.Success, "")
	assert.Contains(t, resumed.result.Output, "edited mine more PAY_TOKEN=")
	assert.Lacks(t, resumed.String(), envSecret)
	assert.Equal(t, resumed.result.Changes.Files, 1)
}

func TestAHarnessCannotChooseSecretsThroughItsCopy(t *testing.T) {
	u := newDirtyRig(t, agent)
	first := u.run(`echo A_KEY=chosen-0123456789 >.env; finish ok`, dirtyWithEnv).wantOutput("ok")
	u.run(`finish chosen-0123456789`, resuming(first.id)).wantOutput("chosen-0123456789")
}

func TestACopyThatHoldsTheModelsKeyWarns(t *testing.T) {
	u := newDirtyRig(t, agent+auth)
	u.variables["AGENT_KEY"] = key
	assert.Equal(t, u.run(`finish ok`, dirtyWithEnv).warned("key for the model"), false)
	u.Write(u.Repo, ".env", "AGENT_KEY="+key)
	u.run(`finish ok`, dirtyWithEnv).wantWarning("key for the model")
}

func TestAResumeMakesTheDirtyCheckoutThatItsParentNeverHad(t *testing.T) {
	u := newDirtyRig(t, agent)
	j := u.job(`true`, dirtyWithEnv)
	assert.NoError(t, j.Events.Journal.Close())
	u.engine = u.newEngine(Config{})
	u.follow(j.Events.Journal.ID).wait()
	u.run(`finish $(ls -A)`, resuming(j.Events.Journal.ID)).wantOutput(".env .git .gitignore README.md notes")
}

func TestDirtyAndCopyRefusals(t *testing.T) {
	u := newDirtyRig(t, agent)
	testrig.Git(t, u.Repo, "commit", "-qam", "second")
	bare := filepath.Join(u.Home, "bare.git")
	testrig.Git(t, u.Repo, "clone", "-q", "--bare", ".", bare)
	parent := u.run(`finish ok`, with(`"copy": ["absent", "README.md"]`)).wantOutput("ok").wantWarning(`"absent" is not copied`).wantWarning(`"README.md" is not copied`)
	for _, asked := range []edit{with(`"dirty": true`), with(`"copy": [".env"]`)} {
		u.wantRefusal(request.ErrInvalid, "--workdir shows", asked, inWorkdir(u.Repo))
		u.wantRefusal(request.ErrInvalid, "--resume works", asked, resuming(parent.id))
		u.wantRefusal(request.ErrInvalid, "no work tree", asked, with(`"repo": %q`, bare))
	}
	u.wantRefusal(request.ErrInvalid, "leave out --base-ref", with(`"dirty": true, "base_ref": "HEAD~"`))
	u.wantRefusal(request.ErrInvalid, "no such file", with(`"copy": [%q]`, u.Repo+"/absent"))
	u.wantRefusal(request.ErrInvalid, "ignores no file", with(`"copy": [%q]`, u.Repo+"/notes"))
	u.wantRefusal(request.ErrInvalid, "outside the repository", with(`"copy": [".."]`))
}

func TestUserFilesAreCopiesAndOffByDefault(t *testing.T) {
	u := newRigFor(t, agent+"  user_files: [~/.mine/NOTES.md, ~/.mine/skills, ~/.mine/absent]\n")
	skill := filepath.Dir(u.Write(u.Home, "dotfiles/skill/run.sh", "echo skill\n"))
	u.Write(skill, ".git/config", "token")
	u.Write(u.Home, ".mine/private", "not named")
	u.Write(u.Home, ".gitconfig", "[user]\nname = \"Ada \\\"A\\\"\\n[core]\"\nemail = home@example.com\n[alias]\nmine = status\n")
	testrig.Git(t, u.Repo, "config", "user.email", "work@example.com")
	assert.NoError(t, os.Chmod(skill+"/run.sh", 0o755), os.Mkdir(u.Home+"/dotfiles/skills", 0o755))
	for link, target := range map[string]string{
		".mine/NOTES.md": u.Write(u.Home, "dotfiles/NOTES.md", "notes\n"), ".mine/skills": "../dotfiles/skills", "dotfiles/skills/one": skill,
		"dotfiles/skills/circle": ".", "dotfiles/skills/home": u.Home, "dotfiles/skills/broken": "nowhere",
	} {
		assert.NoError(t, os.Symlink(target, filepath.Join(u.Home, link)))
	}
	defer assert.Freeze(t, u.Home+"/dotfiles")()

	u.run(`finish none $(ls ~/.mine) $(git config --global user.email | grep example)`).wantOutput("none")
	u.run(`cd ~/.mine; seen=$(find . ! -type d | sort; cat NOTES.md; skills/one/run.sh; git config -f ~/.gitconfig -l | tr -d '"'); echo changed >NOTES.md; finish $seen`, with(`"user_files": true`)).
		wantOutput("./NOTES.md ./skills/one/run.sh notes skill user.name=Ada A [core] user.email=work@example.com").
		wantWarning(`"~/.mine/skills/broken" "~/.mine/skills/circle" "~/.mine/skills/home"`)

	assert.NoError(t, os.Truncate(u.Write(u.Home, ".mine/absent", ""), 257<<20))
	assert.Contains(t, u.run(`finish ok`, with(`"user_files": true`)).want(event.Failure, event.ReasonWorkspace).result.Detail, "more than 256 MiB")
}

func TestALinkAmongUserFilesBringsNothingPrivate(t *testing.T) {
	u := newRigFor(t, agent+"  user_files: [~/.mine]\n")
	own, key := u.Write(u.Home, ".mine/own", "own\n"), u.Write(u.Home, ".cloud/key", "key\n")
	u.Write(u.Home, ".cloud/region", "region\n")
	u.Write(u.Home, ".browser/cookies", "cookies\n")
	assert.NoError(t, os.Chmod(own, 0o600), os.Chmod(key, 0o600), os.Chmod(u.Home+"/.browser", 0o700),
		os.Symlink(key, u.Home+"/.mine/file"), os.Symlink("../.cloud", u.Home+"/.mine/open"), os.Symlink("../.browser", u.Home+"/.mine/closed"))
	u.run(`finish $(find ~/.mine -type f | sort | xargs cat)`, with(`"user_files": true`)).
		wantOutput("region own").wantWarning(`"~/.mine/closed" "~/.mine/file" "~/.mine/open/key"`)
}

func TestAMountOverTheConversationOrALoginWarns(t *testing.T) {
	u := newLoggedIn(t)
	for target, want := range map[string][]string{
		"/home/agent/.agent":          {"cannot be resumed", "your login", "--user-files"},
		"/home/agent/.agent/sessions": {"cannot be resumed"},
		"/home/agent/.agents":         nil,
	} {
		p, err := u.engine.plan(t.Context(), u.request("true", with(`"mounts": [{"source": %q, "target": %q}]`, testrig.TempDir(t), target)))
		assert.NoError(t, err)
		assert.Equal(t, len(p.Warnings), min(len(want), 1), target)
		for _, warning := range p.Warnings {
			assert.Contains(t, warning, want...)
		}
	}
}

func TestACachedInstallPassesNoRefOn(t *testing.T) {
	p := newProject(newRig(t, ""))
	testrig.Git(t, p.Repo, "switch", "--quiet", "--create", "other")
	p.commit("private", "private\n")
	testrig.Git(t, p.Repo, "switch", "--quiet", "-")
	install := p.installing("cp .git/packed-refs deps/seen")
	p.run(`finish $(grep -o other .git/packed-refs)`, install, with(`"refs": ["other"]`)).wantOutput("other")
	p.run(`finish $(grep -o -e other -e origin deps/seen)`, install).wantOutput("origin")
	p.wantInstalls(1, 1)
}
