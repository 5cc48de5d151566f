// Package language tells English from other languages, which is all that choosing an encoder needs.
package language

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/RadhiFadlillah/whatlanggo"

	"github.com/usher/usher/internal/text"
	"github.com/usher/usher/internal/words"
)

// Foreign reports whether a fifth or more of the texts are in other languages than English.
func Foreign(texts []string) bool {
	passages := sample(texts)
	foreign := 0
	for _, passage := range passages {
		if !plainlyEnglish(passage) && !keywords(passage) && detectedForeign(passage) {
			foreign++
		}
	}
	return foreign > 0 && 5*foreign >= len(passages)
}

// sample joins neighbouring texts into passages from all over the list, since one short message does not show its language.
func sample(texts []string) (passages []string) {
	const most = 12
	const enough = 250
	step := (len(texts) + most - 1) / most
	for next := 0; next < len(texts); {
		start := next
		passage := ""
		for ; next < len(texts) && len(passage) < enough; next++ {
			passage += text.Head(texts[next], enough) + "\n"
		}
		if len(passage) < enough/2 && passages != nil {
			break
		}
		passages = append(passages, passage)
		next = max(next, start+step)
	}
	return passages
}

// plainlyEnglish reports whether a passage has as many of the commonest English words as no other language has.
func plainlyEnglish(passage string) bool {
	all := words.Split(passage)
	return 4*len(slices.DeleteFunc(slices.Clone(all), words.Filler)) <= 3*len(all)
}

// keywords reports whether a passage is a list of terms in plain letters, such as "nginx, terraform". They show no language, and mislead the detector.
func keywords(passage string) bool {
	const wordsInASentence = 4
	plain := !strings.ContainsFunc(passage, func(r rune) bool { return r > unicode.MaxASCII && unicode.IsLetter(r) })
	return plain && words.Count(passage) < wordsInASentence*strings.Count(passage, "\n")
}

func detectedForeign(passage string) bool {
	// Which other language it is does not matter, and among close ones the detector is never sure.
	best := whatlanggo.Detect(passage)
	if best.Script == nil || best.Lang == whatlanggo.Eng {
		return false
	}
	duel := whatlanggo.Options{Whitelist: map[whatlanggo.Lang]bool{whatlanggo.Eng: true, best.Lang: true}}
	return whatlanggo.DetectWithOptions(passage, duel).Confidence >= whatlanggo.ReliableConfidenceThreshold
}

// Locale returns the user's locale, such as de_DE.UTF-8, unless that is English or is not set.
func Locale() string {
	locale := cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_MESSAGES"), os.Getenv("LANG"))
	code, _, _ := strings.Cut(strings.NewReplacer("-", "_", ".", "_", "@", "_").Replace(strings.ToLower(locale)), "_")
	if slices.Contains([]string{"", "c", "posix", "en", "utf", "utf8"}, code) {
		return ""
	}
	return locale
}
