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

UPDATE sessions SET owner = owner || chr(9) || '(shared)'
WHERE key IN (SELECT session FROM blobs WHERE text LIKE '{"setup":%"mark":"client''s history"%');
