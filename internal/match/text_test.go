package match

import (
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

func TestFoldingInPiecesEqualsFoldingWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	alphabet := []rune("aAßİΐΣςᾳ각ᎠꭰÅ\u0301\u0323\u0344\u0345\U0001d160")
	for range 200 {
		spelling := make([]rune, 1+random.IntN(3000))
		for i := range spelling {
			spelling[i] = alphabet[random.IntN(len(alphabet))]
		}
		want := norm.NFD.String(strings.Map(foldCherokee, cases.Fold().String(norm.NFD.String(string(spelling)))))
		if canonicalText(string(spelling)) != want {
			t.Fatalf("%+q folds otherwise in pieces", string(spelling))
		}
	}
}
