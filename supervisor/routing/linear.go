package routing

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"

	"github.com/tphakala/simd/f32"
	"github.com/viterin/vek/vek32"

	"github.com/usher/usher/internal/parallel"
)

// linear is a softmax regression. Its last class is not an agent but "whoever
// spoke last", which is what a follow-up asks for.
type linear struct {
	Classes int
	// Sparse holds each feature's weights for all classes together.
	Sparse []float32
	// Dense holds each class's weights for a sentence vector, if the model reads one.
	Dense [][]float32
}

// input is what a model reads.
type input struct {
	features []feature
	vector   []float32
}

// labelled is one training example.
type labelled struct {
	input
	// offset is what the models beneath this one make of it.
	offset []float32
	// class is right. Where it also spoke last, the data cannot say whether the
	// message is a mere follow-up, and stays is the credit that such a guess gets.
	class  int
	stays  float32
	weight float32
}

// From these sizes on, a model is trained and read in other ways, which are faster.
const (
	manyClasses = 24
	manyInputs  = 3000
)

// addLogits adds the model's evidence for each class to logits.
func (m linear) addLogits(in input, logits []float32) {
	for _, f := range in.features {
		row := m.row(f.index)
		if m.Classes >= manyClasses {
			f32.AddScaled(logits, f.value, row)
			continue
		}
		for class, w := range row {
			logits[class] += w * f.value
		}
	}
	if in.vector != nil {
		for class, row := range m.Dense {
			logits[class] += vek32.Dot(row, in.vector)
		}
	}
}

// softmax turns logits into probabilities, in place.
func softmax(p []float32) {
	highest := slices.Max(p)
	var sum float32
	for class := range p {
		p[class] = float32(math.Exp(float64(p[class] - highest)))
		sum += p[class]
	}
	for class := range p {
		p[class] /= sum
	}
}

// mostWeights bounds a model's memory. In a team too large for it, features share rows, which costs
// little, since an agent has weights of any size for only the few features of its own examples.
const mostWeights = 8 << 20

// row returns a feature's weights.
func (m linear) row(feature int32) []float32 {
	at := int(feature)
	if at*m.Classes >= len(m.Sparse) {
		// Dividing in 32 bits is faster, and this runs for every feature in training.
		at = shapeFeatures + int(uint32(at)%(uint32(len(m.Sparse))/uint32(m.Classes)-shapeFeatures))
	}
	return m.Sparse[at*m.Classes:][:m.Classes]
}

// newLinear returns a model for inputs that knows nothing yet.
func newLinear(inputs []labelled, features, classes int) linear {
	rows := min(features, max(mostWeights/classes, 1000))
	m := linear{Classes: classes, Sparse: make([]float32, rows*classes)}
	if at := slices.IndexFunc(inputs, func(d labelled) bool { return d.vector != nil }); at >= 0 {
		m.Dense = matrix(classes, len(inputs[at].vector))
	}
	return m
}

func fit(inputs []labelled, features, classes int) linear {
	m := newLinear(inputs, features, classes)
	m.train(inputs, func(int, int, float32) {})
	return m
}

// train uses stochastic gradient descent, and tells stepped of each multiple of an input that it adds to a class's weights.
// Stopping after a few passes keeps the weights small, and the fixed seed makes a team always route the same way.
func (m linear) train(inputs []labelled, stepped func(input, class int, step float32)) {
	passes := passesOver(len(inputs))
	random := rand.New(rand.NewPCG(1, 1))
	gradients := matrix(1, m.Classes)
	cores := 1
	if len(inputs) > manyInputs && m.Classes >= manyClasses {
		// Such a model is too large for the processor's caches, so the cores share the waiting for memory.
		// The batch has one size however many they are, or the result would depend on the machine.
		const batchSize = 16
		gradients = matrix(batchSize, m.Classes)
		cores = min(runtime.GOMAXPROCS(0), batchSize/4)
	}
	workers := parallel.StartWorkers(cores)
	defer workers.Stop()
	var batch, changed []int
	findGradients := func(from, to int) {
		for k := from; k < to; k++ {
			m.gradient(inputs[batch[k]], gradients[k])
		}
	}
	for pass := range passes {
		rate := 1.2 * float32(passes-pass) / float32(passes)
		for batch = range slices.Chunk(random.Perm(len(inputs)), len(gradients)) {
			workers.Ranges(len(batch), findGradients)
			for k, i := range batch {
				steps := gradients[k] // each step takes the place of its gradient
				changed = changed[:0]
				for class, gradient := range steps {
					steps[class] = 0
					if step := -rate * inputs[i].weight * gradient; max(step, -step) >= 1e-3 { // for most classes, most of the time, it is not
						steps[class] = step
						changed = append(changed, class)
						stepped(i, class, step)
					}
				}
				m.addAll(inputs[i].input, steps, changed)
			}
		}
	}
}

// addAll adds to the weights of some classes each one's own multiple of an input. The multiples of the other classes are 0.
func (m linear) addAll(in input, times []float32, classes []int) {
	const fewClasses = 3
	if m.Classes >= manyClasses && len(classes) > fewClasses {
		// A feature's weights lie together, so this fetches them from memory once and not once a class.
		for _, f := range in.features {
			f32.AddScaled(m.row(f.index), f.value, times)
		}
		in.features = nil
	}
	for _, class := range classes {
		m.add(in, class, times[class])
	}
}

// add adds a multiple of an input to a class's weights.
func (m linear) add(in input, class int, times float32) {
	for _, f := range in.features {
		m.row(f.index)[class] += times * f.value
	}
	if in.vector != nil {
		f32.AddScaled(m.Dense[class], times, in.vector)
	}
}

// passesOver returns how often training goes through so many inputs. The more there are, the more one pass teaches.
func passesOver(inputs int) int {
	const mostSteps = 150_000
	if inputs <= manyInputs {
		return 16
	}
	return max(3, min(8, mostSteps/inputs))
}

// gradient writes the derivative of an input's loss by each logit to g.
func (m linear) gradient(d labelled, g []float32) {
	clear(g)
	copy(g, d.offset)
	m.addLogits(d.input, g)
	softmax(g)
	if d.stays == 0 {
		g[d.class]--
		return
	}
	stay := m.Classes - 1
	right := g[d.class] + d.stays*g[stay] + 1e-9
	g[d.class] -= g[d.class] / right
	g[stay] -= d.stays * g[stay] / right
}

func matrix(rows, columns int) [][]float32 {
	return slices.Collect(slices.Chunk(make([]float32, rows*columns), columns))
}
