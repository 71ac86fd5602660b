package images

import (
	"strings"
	"testing"
)

func TestOnBaseReplacesOnlyTheBase(t *testing.T) {
	const mine = "docker.io/library/mine:1"
	for want, source := range map[string]Source{
		"FROM " + mine + "\nRUN make\n":                                 {Base: "debian:12", Install: []string{"make"}},
		"ARG BASE_IMAGE=" + mine + "\nFROM $BASE_IMAGE\n":               {Inline: "arg BASE_IMAGE=\"debian\"\r\nFROM $BASE_IMAGE\r\n"},
		"ARG A=\"x y\" BASE_IMAGE=" + mine + " B\n\nFROM ${BASE_IMAGE}": {Inline: "ARG A=\"x y\" \\\n BASE_IMAGE=scratch B\nFROM ${BASE_IMAGE}"},
	} {
		recipe, err := NewRecipe(source)
		check(t, err)
		before := recipe.Hash()
		rebased, err := recipe.OnBase("mine:1")
		check(t, err)
		if rebased.Dockerfile() != want || rebased.plan.base != mine || recipe.Hash() != before {
			t.Errorf("got %q on %s, want %q and the first recipe unchanged", rebased.Dockerfile(), rebased.plan.base, want)
		}
		for _, ref := range []string{"", "mine\nRUN id", "mine AS x", "${HOME}", `mine\`, "--platform=x"} {
			_, err := recipe.OnBase(ref)
			wantError(t, err, "is not an image name")
		}
	}
}

func TestOnBaseRefusesARecipeThatWouldIgnoreIt(t *testing.T) {
	for _, text := range []string{"FROM mine", "FROM debian\nARG BASE_IMAGE=x", "ARG BASE_IMAGE=x\nFROM debian", "ARG BASE_IMAGE=x\nFROM $BASE_IMAGE\nFROM debian"} {
		recipe, err := NewRecipe(Source{Inline: text})
		check(t, err)
		if _, err = recipe.OnBase("mine"); err == nil || !strings.Contains(err.Error(), "ARG BASE_IMAGE=") {
			t.Errorf("%q: got %v, want the fix", text, err)
		}
	}
}
