package gguf

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/usher/usher/internal/safetensors"
)

// ErrMisfit is wrapped by the error for a tensor with an unexpected name, type or size.
var ErrMisfit = errors.New("does not fit the model's config.json")

// Source is all of a model but its weights.
type Source struct {
	Name string
	// Config and Tokenizer are the contents of config.json and tokenizer.json.
	Config, Tokenizer []byte
	// PreTokenizer is llama.cpp's name for the way in which the model splits text into words.
	PreTokenizer string
}

type config struct {
	// Architecture is llama or smollm3, which llama.cpp calls the same.
	Architecture  string  `json:"model_type"`
	Layers        int     `json:"num_hidden_layers"`
	Width         int     `json:"hidden_size"`
	Inner         int     `json:"intermediate_size"`
	Heads         int     `json:"num_attention_heads"`
	KeyValueHeads int     `json:"num_key_value_heads"`
	Window        int     `json:"max_position_embeddings"`
	Vocabulary    int     `json:"vocab_size"`
	RopeTheta     float32 `json:"rope_theta"`
	Epsilon       float32 `json:"rms_norm_eps"`
	FirstToken    int     `json:"bos_token_id"`
	LastToken     int     `json:"eos_token_id"`
}

// tensor is one matrix or vector of weights, and its place in the GGUF file.
type tensor struct {
	// source is its name in the safetensors, and name in the GGUF file.
	source, name  string
	rows, columns int
	encoding      encoding
	// headSize is set for queries and keys, whose rows are reordered within each head.
	headSize int
	offset   int64
}

func (t *tensor) rowBytes() int { return t.columns / blockLength * t.encoding.blockBytes }

// Plan knows where each part of a model goes in its GGUF file.
type Plan struct {
	// Header starts the file, which has Size bytes in all.
	Header  []byte
	Size    int64
	tensors map[string]*tensor
}

// NewPlan lays out the file for a model whose input and output share one embedding table.
func NewPlan(source Source) (*Plan, error) {
	var c config
	if err := json.Unmarshal(source.Config, &c); err != nil {
		return nil, fmt.Errorf("config.json: %w", err)
	}
	m := c.metadata(source.Name)
	if err := m.addTokenizer(source, c); err != nil {
		return nil, err
	}
	tensors := c.tensors()
	p := &Plan{tensors: map[string]*tensor{}}
	p.Header, p.Size = layOut(m, tensors)
	for _, t := range tensors {
		p.tensors[t.source] = t
	}
	return p, nil
}

func (c config) metadata(name string) (m metadata) {
	const mostlyQ4 = 2
	const quantizationVersion = 2
	m.addString("general.architecture", c.Architecture)
	m.addString("general.name", name)
	m.addUint("general.file_type", mostlyQ4)
	m.addUint("general.quantization_version", quantizationVersion)
	prefix := c.Architecture + "."
	m.addUint(prefix+"block_count", c.Layers)
	m.addUint(prefix+"context_length", c.Window)
	m.addUint(prefix+"embedding_length", c.Width)
	m.addUint(prefix+"feed_forward_length", c.Inner)
	m.addUint(prefix+"vocab_size", c.Vocabulary)
	m.addUint(prefix+"attention.head_count", c.Heads)
	m.addUint(prefix+"attention.head_count_kv", c.KeyValueHeads)
	m.addFloat(prefix+"attention.layer_norm_rms_epsilon", c.Epsilon)
	m.addUint(prefix+"rope.dimension_count", c.Width/c.Heads)
	m.addFloat(prefix+"rope.freq_base", c.RopeTheta)
	return m
}

func (c config) tensors() []*tensor {
	all := []*tensor{
		// The embeddings also choose each output token, where four bits would cost the most.
		{source: "model.embed_tokens.weight", name: "token_embd.weight", rows: c.Vocabulary, columns: c.Width, encoding: q8()},
		{source: "model.norm.weight", name: "output_norm.weight", rows: 1, columns: c.Width, encoding: f32()},
	}
	headSize := c.Width / c.Heads
	keyRows := headSize * c.KeyValueHeads
	for layer := range c.Layers {
		for _, t := range []tensor{
			{source: "input_layernorm", name: "attn_norm", rows: 1, columns: c.Width, encoding: f32()},
			{source: "self_attn.q_proj", name: "attn_q", rows: c.Width, columns: c.Width, encoding: q4(), headSize: headSize},
			{source: "self_attn.k_proj", name: "attn_k", rows: keyRows, columns: c.Width, encoding: q4(), headSize: headSize},
			{source: "self_attn.v_proj", name: "attn_v", rows: keyRows, columns: c.Width, encoding: q4()},
			{source: "self_attn.o_proj", name: "attn_output", rows: c.Width, columns: c.Width, encoding: q4()},
			{source: "post_attention_layernorm", name: "ffn_norm", rows: 1, columns: c.Width, encoding: f32()},
			{source: "mlp.gate_proj", name: "ffn_gate", rows: c.Inner, columns: c.Width, encoding: q4()},
			{source: "mlp.up_proj", name: "ffn_up", rows: c.Inner, columns: c.Width, encoding: q4()},
			{source: "mlp.down_proj", name: "ffn_down", rows: c.Width, columns: c.Inner, encoding: q4()},
		} {
			t.source = fmt.Sprintf("model.layers.%d.%s.weight", layer, t.source)
			t.name = fmt.Sprintf("blk.%d.%s.weight", layer, t.name)
			all = append(all, &t)
		}
	}
	return all
}

// Convert reads one tensor's bytes from r, and writes it quantized at its place in file.
// It holds only a few rows at a time, so it needs little memory.
func (p *Plan) Convert(file io.WriterAt, source safetensors.Tensor, r io.Reader) error {
	t := p.tensors[source.Name]
	if t == nil || source.Type != "BF16" || source.End-source.Start != int64(2*t.rows*t.columns) {
		return fmt.Errorf("the tensor %s %w", source.Name, ErrMisfit)
	}
	const usualRows = 128
	batchRows := usualRows
	if t.headSize > 0 {
		batchRows = t.headSize
	}
	var writers errgroup.Group
	writers.SetLimit(runtime.GOMAXPROCS(0))
	for row := 0; row < t.rows; row += batchRows {
		batch := make([]byte, 2*t.columns*min(batchRows, t.rows-row))
		if _, err := io.ReadFull(r, batch); err != nil {
			_ = writers.Wait() // the read's error is the one to report
			return err
		}
		writers.Go(func() error {
			_, err := file.WriteAt(t.encodeRows(batch), t.offset+int64(row*t.rowBytes()))
			return err
		})
	}
	return writers.Wait()
}

// encodeRows quantizes whole rows of bfloat16, which are the upper halves of 32-bit floats.
func (t *tensor) encodeRows(source []byte) []byte {
	rows := len(source) / 2 / t.columns
	encoded := make([]byte, rows*t.rowBytes())
	var weights block
	for row := range rows {
		from := source[2*t.columns*t.sourceRow(row):]
		into := encoded[row*t.rowBytes():]
		for b := range t.columns / blockLength {
			halves := from[2*blockLength*b:][:2*blockLength]
			for i := range weights {
				weights[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(halves[2*i:])) << 16)
			}
			t.encoding.encode(into[b*t.encoding.blockBytes:], &weights)
		}
	}
	return encoded
}

// sourceRow says which row of a batch belongs at a place. The rotary position code turns
// pairs of rows: neighbours in llama.cpp, and one from each half of a head in Hugging Face's layout.
func (t *tensor) sourceRow(row int) int {
	if t.headSize == 0 {
		return row
	}
	return row/2 + row%2*t.headSize/2
}
