package history

import (
	"slices"

	"github.com/firebase/genkit/go/ai"

	"github.com/usher/usher/models/model"
)

// Mark says what a block of a request is.
type Mark string

// The kinds of block, in their order.
const (
	Instructions Mark = "instructions"
	Summarized   Mark = "summary"
	// Shown is either side of a worked example.
	Shown Mark = "example"
	// Whole and Trimmed are the two sides of an earlier turn.
	Whole   Mark = "turn"
	Trimmed Mark = "trimmed turn"
	// Withheld stands for a client's own history, which is not stored.
	Withheld Mark = "client's history"
	Recalled Mark = "recalled"
	// DocumentText is passages or an attached document, and AttachedImage an attached image.
	DocumentText  Mark = "material"
	AttachedImage Mark = "image"
	Current       Mark = "message"
	// Called is the model's own message earlier in the turn, and Returned one of its calls' results.
	Called   Mark = "call"
	Returned Mark = "result"
)

// Block is one part of a request.
type Block struct {
	Mark Mark    `json:"mark"`
	Role ai.Role `json:"role"`
	Turn int     `json:"turn,omitempty"`
	Text string  `json:"text,omitempty"`
	// Tool and Ref say which call a result is for.
	Tool string `json:"tool,omitempty"`
	Ref  string `json:"ref,omitempty"`
	// Images are data: URLs. A [Layout] has their blobs in their place.
	Images []string `json:"images,omitempty"`
	// Message is a call as the model made it, with its signatures.
	Message *ai.Message `json:"message,omitempty"`
}

// Prompt is what a model is sent, block by block.
type Prompt []Block

// Messages joins neighbouring blocks of one role.
func (p Prompt) Messages() (messages []*ai.Message) {
	for i, b := range p {
		part := ai.NewTextPart(b.Text)
		var images []*ai.Part
		for _, address := range b.Images {
			images = append(images, model.ImagePart(address))
		}
		if b.Mark == Returned {
			part = ai.NewToolResponsePart(&ai.ToolResponse{Name: b.Tool, Ref: b.Ref, Output: b.Text, Content: images})
		}
		switch last := len(messages) - 1; {
		case b.Message != nil:
			messages = append(messages, b.Message)
		case i == 0 || p[i-1].Role != b.Role:
			messages = append(messages, ai.NewMessage(b.Role, nil, part))
		case b.Mark == Returned:
			messages[last].Content = append(messages[last].Content, part)
		default:
			messages[last].Content[0].Text += paragraph + b.Text
		}
		if b.Mark == AttachedImage {
			last := messages[len(messages)-1]
			last.Content = append(last.Content, images...)
		}
	}
	return messages
}

// HasImages reports whether any block has one.
func (p Prompt) HasImages() bool {
	return slices.ContainsFunc(p, func(b Block) bool { return b.Images != nil })
}

// WithoutImages returns the prompt for a model that cannot see them.
func (p Prompt) WithoutImages() Prompt {
	p = slices.Clone(p)
	for i, b := range p {
		if b.Images != nil {
			p[i].Text += " [You cannot see images.]"
			p[i].Images = nil
		}
	}
	return p
}

func (p *Prompt) add(mark Mark, role ai.Role, text string) {
	if text != "" {
		*p = append(*p, Block{Mark: mark, Role: role, Text: text})
	}
}

func (p *Prompt) addTurn(t pair) {
	mark := Whole
	if t.clipped {
		mark = Trimmed
	}
	*p = append(*p, Block{Mark: mark, Role: ai.RoleUser, Turn: t.n, Text: t.input}, Block{Mark: mark, Role: ai.RoleModel, Turn: t.n, Text: t.answer})
}
