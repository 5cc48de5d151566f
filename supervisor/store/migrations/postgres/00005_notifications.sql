-- +goose Up
-- What the webhooks of hand-offs have yet to take.
CREATE TABLE notifications (
    key      BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    session  BIGINT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    team     TEXT NOT NULL,
    agent    TEXT NOT NULL,
    body     TEXT NOT NULL,    -- JSON
    attempts INTEGER NOT NULL,
    due      BIGINT NOT NULL,  -- when the next attempt may begin, in Unix milliseconds
    sending  BOOLEAN NOT NULL  -- an attempt is under way, and due is when it will be given up for lost
);
CREATE INDEX notifications_by_session ON notifications (session, key);
