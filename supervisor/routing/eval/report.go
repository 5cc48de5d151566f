package eval

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/usher/usher/supervisor/turn"
)

// Share is so many of so many.
type Share struct{ Right, Of int }

func (s *Share) add(right bool) {
	s.Of++
	if right {
		s.Right++
	}
}

// Rate is the share from 0 to 1, and 0 of nothing.
func (s Share) Rate() float64 { return float64(s.Right) / float64(max(s.Of, 1)) }

// Interval is Wilson's 95% interval for the rate.
func (s Share) Interval() [2]float64 {
	const z = 1.96
	n := float64(s.Of)
	p := s.Rate()
	if n == 0 {
		return [2]float64{0, 1}
	}
	middle := p + z*z/(2*n)
	margin := z * math.Sqrt(p*(1-p)/n+z*z/(4*n*n))
	return [2]float64{max(0, (middle-margin)/(1+z*z/n)), min(1, (middle+margin)/(1+z*z/n))}
}

// MarshalJSON gives the rate too.
func (s Share) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Count int     `json:"count"`
		Of    int     `json:"of"`
		Rate  float64 `json:"rate"`
	}{s.Right, s.Of, s.Rate()})
}

// Report sums results up.
type Report struct {
	Cases    int        `json:"cases"`
	Correct  int        `json:"correct"`
	Accuracy float64    `json:"accuracy"`
	Interval [2]float64 `json:"interval"`
	// Trained counts the cases that are also examples, and Unseen is the accuracy on the rest.
	Trained int   `json:"trained"`
	Unseen  Share `json:"unseen"`
	// FollowUps stay with the agent that spoke last, and Switches leave it.
	FollowUps Share `json:"follow_ups"`
	Switches  Share `json:"topic_switches"`
	// Coverage is how often the local router is sure, and Precision how often it is right then.
	Coverage  Share `json:"local_coverage"`
	Precision Share `json:"local_precision"`
	// Model sets the routing model against the local router's guess, on the cases that the model was asked.
	Model  Comparison   `json:"model_against_local"`
	Agents []AgentScore `json:"agents"`
	// Confusion counts the cases of one agent by the expected and then the chosen one.
	Confusion map[string]map[string]int `json:"confusion"`
	// Usage is what this run spent, and Cached counts the replies that it did not pay for.
	Usage   turn.Usage `json:"usage"`
	Cached  int        `json:"cached_replies"`
	Results []Result   `json:"results"`
}

// AgentScore is how well one agent is routed to.
type AgentScore struct {
	Agent     string `json:"agent"`
	Precision Share  `json:"precision"`
	Recall    Share  `json:"recall"`
}

// Summarize makes the report for a team of agents.
func Summarize(results []Result, agents []string) Report {
	r := Report{Results: results, Confusion: map[string]map[string]int{}}
	for _, agent := range agents {
		r.Agents = append(r.Agents, scoreOf(agent, results))
		r.Confusion[agent] = map[string]int{}
	}
	for _, one := range results {
		r.count(one)
	}
	all := r.All()
	r.Accuracy = all.Rate()
	r.Interval = all.Interval()
	return r
}

// All is the accuracy as a share.
func (r Report) All() Share { return Share{r.Correct, r.Cases} }

func (r *Report) count(one Result) {
	r.Cases++
	if one.Right {
		r.Correct++
	}
	if one.Trained {
		r.Trained++
	} else {
		r.Unseen.add(one.Right)
	}
	if expects(one.Expected, one.Last) {
		r.FollowUps.add(one.Right)
	} else if one.Last != "" {
		r.Switches.add(one.Right)
	}
	r.Coverage.add(one.Sure)
	if one.Sure {
		r.Precision.add(one.LocalRight)
	}
	if one.By != turn.ByLocal {
		r.Model.add(one.LocalRight, one.Right)
	}
	if row := r.Confusion[one.Expected[0]]; len(one.Expected) == 1 && row != nil {
		row[one.Agent]++
	}
	if one.cached {
		r.Cached++
	} else {
		r.Usage.Add(one.usage)
	}
}

func scoreOf(agent string, results []Result) AgentScore {
	s := AgentScore{Agent: agent}
	for _, one := range results {
		expected := slices.Contains(one.Expected, agent)
		chosen := slices.Contains(one.Agents, agent)
		if expected {
			s.Recall.add(chosen)
		}
		if chosen {
			s.Precision.add(expects(one.Expected, agent))
		}
	}
	return s
}

// Comparison sets two ways of routing against each other, case by case.
type Comparison struct {
	Before Share `json:"before"`
	After  Share `json:"after"`
	// Fixed counts the cases that only the second gets right, and Broken those that only the first does.
	Fixed  int `json:"fixed"`
	Broken int `json:"broken"`
}

// Compare takes two runs over the same cases.
func Compare(before, after []Result) (c Comparison) {
	for i := range before {
		c.add(before[i].Right, after[i].Right)
	}
	return c
}

func (c *Comparison) add(before, after bool) {
	c.Before.add(before)
	c.After.add(after)
	if after && !before {
		c.Fixed++
	} else if before && !after {
		c.Broken++
	}
}

// Chance is how likely so large a difference is between two equally good
// routers: McNemar's exact test, two-sided.
func (c Comparison) Chance() float64 {
	n := float64(c.Fixed + c.Broken)
	logFactorial := func(x float64) float64 { v, _ := math.Lgamma(x + 1); return v }
	tail := 0.0
	for k := 0.0; k <= float64(min(c.Fixed, c.Broken)); k++ {
		tail += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) - n*math.Ln2)
	}
	return min(1, 2*tail)
}

// Noise reports whether the difference could well be luck.
func (c Comparison) Noise() bool { return c.Chance() >= 0.05 }
