package routing

import (
	"context"
	"slices"

	"github.com/usher/usher/supervisor/turn"
	"github.com/usher/usher/tools"
)

// encodeStoredLater gives vectors to some of what the caller has stored, off their time. It does so on their
// first message and then now and again, since finding those messages costs as much for one as for many.
func (c *classifiers) encodeStoredLater(ctx context.Context, encoded *Local) {
	const every = 20
	caller := tools.CallerOf(ctx)
	if c.config.Lessons == nil || caller.Shared {
		return
	}
	count, _ := c.guesses.Get(caller.User)
	c.guesses.Add(caller.User, count+1)
	if count%every == 0 {
		c.config.Background.Go(ctx, func(ctx context.Context) {
			_ = c.encodeStored(ctx, encoded, 2*every) // what is left is found again next time
		})
	}
}

// encodeStored gives vectors to the caller's lessons that were taught without this encoder, and to their latest messages.
func (c *classifiers) encodeStored(ctx context.Context, encoded *Local, limit int) error {
	const savedTogether = 20
	stored := c.config.Lessons
	scope := c.scopeOf(tools.CallerOf(ctx).User)
	encoder := encoded.meaning.id()
	all, err := stored.UnencodedLessons(ctx, scope, encoder, limit)
	if err == nil && encoded.learnsFromMessages() {
		var messages []turn.StoredMessage
		messages, err = stored.UnencodedMessages(ctx, scope, encoder, limit)
		all = append(all, messages...)
	}
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(all, savedTogether) {
		for i, m := range batch {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			batch[i].Vector = encoded.meaning.embed(encoded.dialogue.withoutText(sampleOf(m.Text, turn.Conversation{})).instruction).Vector
		}
		if err := stored.SaveVectors(ctx, scope, encoder, batch); err != nil {
			return err
		}
		c.personal.drop(personalKey{owner: scope.Owner, base: encoded})
	}
	return nil
}
