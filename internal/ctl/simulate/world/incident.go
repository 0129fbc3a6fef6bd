package world

import "strconv"

// incident is what goes wrong at a node, beside faulty and dissenting samples.
type incident int

const (
	noIncident incident = iota
	cacheFill
	staleCheckpoint
	cachedSamples
	scratchWrite
	crashes
	fastSkipper
	noisyTool
	noisyToolNoMemo
	faultyMajority
	sharedPoison
)

const (
	// recurrenceRate is the chance that a passing incident also strikes a later wave.
	recurrenceRate   = 0.1
	replayRate       = 0.75
	crashRate        = 0.1
	straggleRate     = 0.1
	irreversibleRate = 0.1
)

// fate is what an incident does to one branch.
type fate struct {
	stale bool
	// lookup is what the lookup tool returns, if not the true result. It misleads unless it is mere noise.
	lookup  string
	misled  bool
	replays bool // the wave's first sample
	// scribbles writes a wrong note where its siblings read.
	scribbles, irreversibly bool
	crashes, straggles      bool
	faulty                  bool
	// If it is faulty, it is fast, and may show it by leaving out a tool call.
	hurries, skipsCall bool
}

// fates returns what befalls each branch of a node's nth wave, counted from zero.
func (i incident) fates(d dice, nth, size, maxFaults int) []fate {
	fates := make([]fate, size)
	strikes := nth == 0 || d.chance(recurrenceRate)
	// From this branch on, a passing incident takes hold. The first escapes: without it there is sharedPoison.
	onset := size
	if strikes && size > 1 {
		onset = d.between(1, size-1)
	}
	pivot := d.IntN(size)
	for b := range fates {
		f := &fates[b]
		switch i {
		case cacheFill:
			if b >= onset {
				f.lookup, f.misled = "outdated", true
			}
		case staleCheckpoint:
			f.stale = b >= onset
		case cachedSamples:
			f.replays = strikes && b > 0 && d.chance(replayRate)
		case scratchWrite:
			if strikes && b == pivot {
				f.scribbles, f.irreversibly, f.crashes = true, d.chance(irreversibleRate), d.chance(0.5)
			}
		case crashes:
			f.crashes, f.straggles = d.chance(crashRate), d.chance(straggleRate)
		case fastSkipper:
			f.hurries, f.skipsCall = true, d.chance(0.5)
		case noisyTool, noisyToolNoMemo:
			if nth == 0 || i == noisyToolNoMemo {
				f.lookup = "noise" + strconv.FormatUint(d.Uint64(), 36)
			}
		case faultyMajority:
			f.faulty = b <= maxFaults
		case sharedPoison:
			f.lookup, f.misled = "poisoned", true
		}
	}
	return fates
}
