-- +goose Up
ALTER TABLE tokens ADD COLUMN quota TEXT NOT NULL DEFAULT '';  -- JSON: the limits that it has in place of the server's

-- What each user has used of their quota.
CREATE TABLE tallies (
    owner TEXT PRIMARY KEY,
    tally TEXT NOT NULL  -- JSON
);

-- A browser's stand-in for a token, which ends when it signs out.
CREATE TABLE sign_ins (
    hash    TEXT PRIMARY KEY,
    token   TEXT NOT NULL REFERENCES tokens,
    expires BIGINT NOT NULL
);

-- The team that took a turn, if its session has since gone on with another.
ALTER TABLE turns ADD COLUMN team TEXT;

-- The vectors of each user's latest messages to a team, which the local router reads beside its examples.
CREATE TABLE message_vectors (
    turn    INTEGER PRIMARY KEY REFERENCES turns ON DELETE CASCADE,
    owner   TEXT NOT NULL,
    team    TEXT NOT NULL,
    encoder TEXT NOT NULL,
    vector  BLOB NOT NULL  -- 32-bit floats, little-endian
);
CREATE INDEX message_vectors_by_team ON message_vectors (owner, team);

-- What the two sides of a turn mean, for recall. A turn has its vectors only if all those before it have.
CREATE TABLE turn_vectors (
    turn    INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE,
    encoder TEXT NOT NULL,
    vectors BLOB NOT NULL,  -- the message's and then the answer's, each scaled to signed bytes
    PRIMARY KEY (turn, encoder)
);

-- Turns that came with a client's own history are kept apart from their token's user.
UPDATE sessions SET owner = owner || char(9) || '(shared)'
WHERE key IN (SELECT session FROM blobs WHERE text LIKE '{"setup":%"mark":"client''s history"%');
