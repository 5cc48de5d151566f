package routing

import (
	"math"
	"math/rand/v2"
)

// linear is a softmax regression. Its last class is not an agent but "whoever
// spoke last", which is what a follow-up asks for.
type linear struct {
	Classes int
	// Weights holds each feature's weights for all classes together.
	Weights []float32
}

// lesson is one training example.
type lesson struct {
	features []feature
	// class is right. If stays is set, then so is the last class: the data cannot say which.
	class  int
	stays  bool
	weight float32
}

func (m linear) stay() int { return m.Classes - 1 }

// predict writes the classes' probabilities to p.
func (m linear) predict(features []feature, p []float32) {
	clear(p)
	for _, f := range features {
		for class, w := range m.Weights[int(f.index)*m.Classes:][:m.Classes] {
			p[class] += w * f.value
		}
	}
	highest := p[0]
	for _, score := range p {
		highest = max(highest, score)
	}
	var sum float32
	for class := range p {
		p[class] = float32(math.Exp(float64(p[class] - highest)))
		sum += p[class]
	}
	for class := range p {
		p[class] /= sum
	}
}

// fit trains by stochastic gradient descent. Stopping after a few passes keeps
// the weights small, and the fixed seed makes a team always route the same way.
func fit(lessons []lesson, features, classes int) linear {
	const passes, firstRate = 16, 2.0
	m := linear{Classes: classes, Weights: make([]float32, features*classes)}
	random := rand.New(rand.NewPCG(1, 1))
	gradient := make([]float32, classes)
	for pass := range passes {
		rate := firstRate * float32(passes-pass) / passes
		for _, i := range random.Perm(len(lessons)) {
			l := lessons[i]
			m.predict(l.features, gradient)
			if l.stays {
				right := gradient[l.class] + gradient[m.stay()] + 1e-9
				gradient[l.class] -= gradient[l.class] / right
				gradient[m.stay()] -= gradient[m.stay()] / right
			} else {
				gradient[l.class]--
			}
			for _, f := range l.features {
				weights, step := m.Weights[int(f.index)*classes:][:classes], rate*l.weight*f.value
				for class, g := range gradient {
					weights[class] -= step * g
				}
			}
		}
	}
	return m
}
