-- +goose Up
-- The same as SQLite's format 4, whose migration explains it.
ALTER TABLE tokens ADD COLUMN quota TEXT NOT NULL DEFAULT '';

CREATE TABLE tallies (
    owner TEXT PRIMARY KEY,
    tally TEXT NOT NULL
);

CREATE TABLE sign_ins (
    hash    TEXT PRIMARY KEY,
    token   TEXT NOT NULL REFERENCES tokens,
    expires BIGINT NOT NULL
);

ALTER TABLE turns ADD COLUMN team TEXT;

CREATE TABLE message_vectors (
    turn    BIGINT PRIMARY KEY REFERENCES turns ON DELETE CASCADE,
    owner   TEXT NOT NULL,
    team    TEXT NOT NULL,
    encoder TEXT NOT NULL,
    vector  BYTEA NOT NULL
);
CREATE INDEX message_vectors_by_team ON message_vectors (owner, team);

-- What the two sides of a turn mean, for recall. A turn has its vectors only if all those before it have.
CREATE TABLE turn_vectors (
    turn    BIGINT NOT NULL REFERENCES turns ON DELETE CASCADE,
    encoder TEXT NOT NULL,
    vectors BYTEA NOT NULL,  -- the message's and then the answer's, each scaled to signed bytes
    PRIMARY KEY (turn, encoder)
);

UPDATE sessions SET owner = owner || chr(9) || '(shared)'
WHERE key IN (SELECT session FROM blobs WHERE text LIKE '{"setup":%"mark":"client''s history"%');
